package clientstore

// ChangeRecord reads a record into value, calls change and saves value again,
// while no other command can write.
func (s *Store) ChangeRecord(controller, record string, value any, change func()) error {
	return s.Locked(func() error {
		path, err := s.recordPath(controller, record)
		if err != nil {
			return err
		}
		if err := s.ReadRecord(controller, record, value); err != nil {
			return err
		}
		change()
		return writeFile(path, value)
	})
}
