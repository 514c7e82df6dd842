//go:build bench

package bench

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"
)

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// Go cuts a benchmark's own log short, so figures go to standard output.

// note prints a figure that has no target.
func note(format string, args ...any) { fmt.Printf("        "+format+"\n", args...) }

// judge prints a figure, and whether it meets its target.
func judge(met bool, format string, args ...any) {
	verdict := "MISSED  "
	if met {
		verdict = "met     "
	}
	fmt.Printf(verdict+format+"\n", args...)
}

// sample is repeated timings of one thing.
type sample []time.Duration

// quantile is by nearest rank.
func (s sample) quantile(q float64) time.Duration {
	return slices.Sorted(slices.Values(s))[int(math.Ceil(q*float64(len(s))))-1]
}

func (s sample) median() time.Duration { return s.quantile(0.5) }

func (s sample) String() string {
	return fmt.Sprintf("median %s, p99 %s, worst %s, of %d", rounded(s.median()), rounded(s.quantile(0.99)), rounded(slices.Max(s)), len(s))
}

func rounded(d time.Duration) time.Duration {
	if d.Abs() >= 100*time.Millisecond {
		return d.Round(time.Millisecond)
	}
	return d.Round(10 * time.Microsecond)
}

func timed(work func()) time.Duration {
	began := time.Now()
	work()
	return time.Since(began)
}

func ratio[T ~int | ~int64 | ~float64](a, b T) float64 { return float64(a) / float64(b) }
