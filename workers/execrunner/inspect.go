package execrunner

import (
	"bytes"
	"context"
	"encoding/json"
	"runtime"
	"runtime/pprof"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/loop"
)

const (
	cpuProfileTime = 10 * time.Second
	// maxContent fits in what a controller accepts in a call.
	maxContent = 1000 << 10
	// groupedStacks has each distinct stack once, as text. A controller has
	// thousands that are alike.
	groupedStacks = 1
)

var errTooOld = errors.New("the agent is too old for this request; to upgrade it: muster upgrade-model")

func (w *Worker) inspect(ctx context.Context, what musterv1.Inspection) ([]byte, error) {
	var content bytes.Buffer
	var err error
	switch what {
	case musterv1.Inspection_INSPECTION_UNSPECIFIED:
		err = json.NewEncoder(&content).Encode(w.config.Engine.Report())
	case musterv1.Inspection_INSPECTION_GOROUTINE:
		err = pprof.Lookup("goroutine").WriteTo(&content, groupedStacks)
	case musterv1.Inspection_INSPECTION_HEAP:
		// The profile is as of the last collection, which an idle agent may not have had.
		runtime.GC()
		err = pprof.WriteHeapProfile(&content)
	case musterv1.Inspection_INSPECTION_CPU:
		if err = pprof.StartCPUProfile(&content); err == nil {
			err = loop.Pause(ctx, w.config.Clock, cpuProfileTime, nil)
			pprof.StopCPUProfile()
		}
	default:
		err = errTooOld
	}
	if err == nil && content.Len() > maxContent {
		err = errors.Errorf("the report is %d KiB, and the limit is %d KiB", content.Len()>>10, maxContent>>10)
	}
	return content.Bytes(), err
}
