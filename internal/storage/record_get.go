package storage

import "bytes"

// GetRecord returns the value of one record, which must exist.
func (s *Store) GetRecord(group, key string) ([]byte, error) {
	value, closer, err := s.db.Get(appendKey(nil, recordPrefix(group), rowSection, []byte(key)))
	if err != nil {
		return nil, s.explainRecords(err)
	}
	return bytes.Clone(value), closer.Close()
}
