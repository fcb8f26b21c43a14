package faults

// Intercept suits linefile.Interceptor. After a PowerCut a write cannot be undone, as after a kill.
func (in *Injector) Intercept(kind string, write func() error) error {
	return in.write(Kind(kind), write)
}
