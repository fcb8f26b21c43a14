package vault

import "rlog/internal/linefile"

// Intercept lets a test fail the Writer's writes.
func (w *Writer) Intercept(i linefile.Interceptor) { w.lines.Intercept(i) }
