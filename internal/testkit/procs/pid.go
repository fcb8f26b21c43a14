package procs

// PID returns the server's process id.
func (s *Server) PID() int { return s.command.Process.Pid }
