package vault

import "rlog/internal/disk/linefile"

// Intercept lets a test fail the Writer's writes.
func (w *Writer) Intercept(i linefile.Interceptor) { w.lines.Intercept(i) }
