package operationcmd

import (
	"strings"
	"testing"

	"github.com/muster-ha/muster/internal/core/domain"
)

func TestArgumentsAreYAMLAndLoseNoText(t *testing.T) {
	for pair, want := range map[string]string{
		"a=1":          `{"a":1}`,
		"a=yes":        `{"a":true}`,
		"a='1'":        `{"a":"1"}`,
		"a.b=[x, 2]":   `{"a":{"b":["x",2]}}`,
		"a=":           `{"a":""}`,
		"a=null":       `{"a":null}`,
		"a=b=c":        `{"a":"b=c"}`,
		"a=#secret":    `{"a":"#secret"}`,
		"a=&secret":    `{"a":"&secret"}`,
		"a=12 #b":      `{"a":"12 #b"}`,
		"a=one\ntwo":   `{"a":"one\ntwo"}`,
		"a=2026-01-02": `{"a":"2026-01-02"}`,
	} {
		if got, err := readParams("", []string{pair}, false); err != nil || string(got) != want {
			t.Errorf("%q: got %s, %v; want %s", pair, got, err, want)
		}
	}
	for _, pair := range []string{"a=!hunter2", "a=[hunter2"} {
		if _, err := readParams("", []string{pair}, false); err == nil || !strings.Contains(err.Error(), "--string-args") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v", pair, err)
		}
	}
	if _, err := readParams("", []string{"a=" + strings.Repeat("x", domain.MaxActionParams)}, true); err == nil || !strings.Contains(err.Error(), "the limit is") {
		t.Errorf("too large a value: got %v", err)
	}
}
