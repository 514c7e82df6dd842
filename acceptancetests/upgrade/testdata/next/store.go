package store

// Greet adds a row to the table of the next format, and returns the names in it.
type Greet struct {
	Name string `json:"name"`
}

func (c Greet) apply(tx *tx) ([]string, error) {
	if err := tx.put(c, `REPLACE INTO greeting (name, record) VALUES (?, ?)`, c.Name); err != nil {
		return nil, err
	}
	return records[string](tx.Reader, `SELECT json_quote(name) FROM greeting ORDER BY name`)
}
