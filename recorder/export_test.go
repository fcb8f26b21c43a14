package recorder

import "rlog/internal/disk/linefile"

// Intercepted returns options whose Recorder passes its writes through i.
func Intercepted(options Options, i linefile.Interceptor) Options {
	options.intercept = i
	return options
}
