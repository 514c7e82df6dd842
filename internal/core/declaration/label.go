package declaration

import (
	"strings"

	"github.com/muster-ha/muster/internal/core/domain"
)

// handLabelNote says why a machine that no declaration counts is not pruned.
const handLabelNote = "its label was given by hand and the file has no place for it, so --prune leaves it; remove-machine removes it"

// CheckHandLabel refuses a label that an operator may not give. A bundle's labels are
// numbers, but one typed as a selector would be read as a machine's id.
func CheckHandLabel(label string) error {
	if err := (Group{Label: label}).Check(false); err != nil {
		return err
	}
	if strings.Trim(label, "0123456789") == "" {
		return domain.NotValidf("%q cannot be a label, since it reads as a machine id", label)
	}
	return nil
}
