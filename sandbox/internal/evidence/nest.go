package evidence

// Nest sets aside what has been recorded, and goes on from e until resume is called.
func (l *Log) Nest(e Evidence) (resume func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	evidence, listed, failed, refused := l.evidence, l.listed, l.failed, l.refused
	l.evidence, l.listed, l.failed, l.refused = e, map[[2]string]bool{}, make(chan struct{}), false
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.evidence, l.listed, l.failed, l.refused = evidence, listed, failed, refused
	}
}
