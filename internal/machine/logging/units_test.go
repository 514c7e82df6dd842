package logging_test

import (
	"io"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/muster-ha/muster/internal/machine/logging"
)

func TestUnitsAndCharmsLogAtTheirModulesLevels(t *testing.T) {
	for levels, want := range map[string][]string{
		"":                          {"uniter", "unit.web/0.juju-log"},
		"<root>=WARNING;unit=DEBUG": {"unit.web/0.juju-log", "unit.web/0.install"},
		"unit.web-0=ERROR":          {"uniter"},
		"unit.web-1=DEBUG":          {"uniter", "unit.web/0.juju-log"},
	} {
		root := logging.New(io.Discard)
		if err := root.Configure(levels); err != nil {
			t.Fatal(err)
		}
		logger := logging.ForUnit(root.For("uniter"), "web/0")
		logger.Info("ran a hook")
		logging.ForCharm(logger, "web/0", logging.JujuLog).Info("hello")
		logging.ForCharm(logger, "web/0", "install").Debug("stdout")
		var got []string
		for _, record := range root.Outbox().Take() {
			if got = append(got, record.GetModule()); record.GetUnit() != "web/0" {
				t.Errorf("%v is not the unit's", record)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%q: got %v, want %v", levels, got, want)
		}
	}
}

func TestFlushWaitsForDeliveryButNotForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root := logging.New(io.Discard)
		logger, flushed := root.For("uniter"), false
		logger.Info("last words")
		go func() {
			logging.Flush(t.Context(), logger)
			flushed = true
		}()
		batch := root.Outbox().Take()
		if synctest.Wait(); flushed {
			t.Fatal("Flush returned while the batch was on its way")
		}
		root.Outbox().Delivered(batch)
		if synctest.Wait(); !flushed {
			t.Fatal("Flush did not return once the batch had arrived")
		}
		logger.Info("never sent")
		logging.Flush(t.Context(), logger)
	})
}
