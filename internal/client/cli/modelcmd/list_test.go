package modelcmd

import (
	"strings"
	"testing"
)

func TestUnitsAreCountedOnlyIfAModelHasAny(t *testing.T) {
	for units, want := range map[int32]string{0: "Machines  Cores\n", 3: "Machines  Cores  Units\n"} {
		var got strings.Builder
		if err := writeModels(&got, modelList{Models: []modelView{{Name: "controller"}, {Name: "shop", Units: units}}}); err != nil || !strings.Contains(got.String(), want) {
			t.Errorf("%d units: %v\n%s", units, err, &got)
		}
	}
}
