//go:build bench

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/muster-ha/muster/acceptancetests/harness"
)

// processorTime adds up what some processes have used, and what their children had used when they ended.
func processorTime(b *testing.B, pids map[string]int) (own, children time.Duration) {
	// The fields count from the end of the program's name. Linux gives these times in hundredths of a second.
	const user, system, childrenUser, childrenSystem, tick = 11, 12, 13, 14, 10 * time.Millisecond
	for _, pid := range pids {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		must(b, err)
		_, rest, _ := strings.Cut(string(stat), ") ")
		field := func(n int) time.Duration {
			ticks, err := strconv.Atoi(strings.Fields(rest)[n])
			must(b, err)
			return time.Duration(ticks) * tick
		}
		own, children = own+field(user)+field(system), children+field(childrenUser)+field(childrenSystem)
	}
	return own, children
}

// awaitNoChildren waits for what drains the hooks' output to end, since only then is its time counted.
func awaitNoChildren(b *testing.B, pids map[string]int) {
	harness.Eventually(b, "the agents' children to end", func() error {
		for id, pid := range pids {
			lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
			for _, list := range lists {
				// A thread may have ended meanwhile.
				if children, _ := os.ReadFile(list); len(children) > 0 {
					return fmt.Errorf("the agent of machine %s has %s", id, children)
				}
			}
		}
		return nil
	})
}

// profileAgent saves ten seconds of the CPU profile of a machine's agent, if -profiles asks for it.
func (s *site) profileAgent(b *testing.B, name, machine string) (wait func()) {
	if *profiles == "" {
		return func() {}
	}
	running := s.StartWithin(b, stepTimeout, "engine-report", machine, "--profile", "cpu", "-o", filepath.Join(*profiles, name+"-agent.profile"))
	return func() {
		if result := running.Wait(); result.Code != 0 {
			b.Error(result)
		}
	}
}
