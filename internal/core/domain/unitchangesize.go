package domain

// MaxUnitChange bounds the JSON of a report or a commit. It has room for a unit's whole state
// and its leader's settings, much escaped, and fits in a call between controllers.
const MaxUnitChange = 16 << 20

// CheckUnitChangeSize refuses a report or a commit whose JSON is too large.
func CheckUnitChangeSize(encoded []byte) error {
	if len(encoded) > MaxUnitChange {
		return NotValidf("the hook's changes take %d bytes as JSON, and the limit is %d", len(encoded), MaxUnitChange)
	}
	return nil
}
