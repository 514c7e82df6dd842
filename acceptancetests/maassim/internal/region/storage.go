package region

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
)

var storageEntry = regexp.MustCompile(`^(?:([a-zA-Z0-9]+):)?([0-9]+(?:\.[0-9]*)?)(?:\(([^)]+)\))?(?:,|$)`)

// storageConstraint is one entry of the storage parameter.
type storageConstraint struct {
	label     string
	gigabytes float64
	tags      []string
}

func (s storageConstraint) fits(disk Disk) bool {
	return float64(disk.Bytes) >= s.gigabytes*gigabyte && len(missing(s.tags, disk.Tags)) == 0
}

func parseStorage(text string, problems FieldErrors) []storageConstraint {
	var entries []storageConstraint
	for rest := text; rest != ""; {
		parts := storageEntry.FindStringSubmatch(rest)
		if parts == nil {
			problems.add("storage", "Malformed storage constraint, \"%s\".", text)
			return nil
		}
		size, _ := strconv.ParseFloat(parts[2], 64) // The pattern admits only numbers.
		entries = append(entries, storageConstraint{label: parts[1], gigabytes: size, tags: splitTags(parts[3:])})
		rest = rest[len(parts[0]):]
	}
	return entries
}

// matchStorage maps each label to disk ids, or is nil for no match. The first
// entry is for the root disk; each other takes the smallest spare that fits.
func (c *constraints) matchStorage(m *machine) map[string][]int {
	ids := map[string][]int{}
	spare := slices.Clone(m.Disks)
	slices.SortStableFunc(spare[min(1, len(spare)):], func(a, b Disk) int { return cmp.Compare(a.Bytes, b.Bytes) })
	for n, entry := range c.storage {
		i := slices.IndexFunc(spare, entry.fits)
		if i < 0 || n == 0 && i != 0 {
			return nil
		}
		if entry.label != "" {
			ids[entry.label] = append(ids[entry.label], spare[i].ID)
		}
		spare = slices.Delete(spare, i, i+1)
	}
	return ids
}
