package api

import "time"

// SetNodeCost changes how long each node in a reply takes a worker, for the
// requests that have yet to act.
func (s *Server) SetNodeCost(cost time.Duration) { s.nodeCost.Store(int64(cost)) }

// work answers a request once a worker is free, in order of arrival, and keeps
// that worker for as long as the reply costs. Nothing here asks whether the
// client is still there. It returns nil if the server closed first.
func (s *Server) work(c *call, queued time.Time) *reply {
	select {
	case s.workers <- struct{}{}:
		defer func() { <-s.workers }()
	case <-s.ctx.Done():
		return nil
	}
	began := s.Clock.Now()
	// The nodes are read now, so a long listing is stale when it arrives.
	result := encode(s.answer(c))
	c.Queued, c.Busy = began.Sub(queued), time.Duration(s.nodeCost.Load())*time.Duration(c.Nodes)
	s.Log.update(c.entry, c.Request)
	if c.Busy > 0 {
		s.pause(c.Busy-s.Clock.Now().Sub(began), nil, c.Request)
	}
	return result
}
