package query

import (
	"strings"
	"testing"
)

var model = Record{
	"life": Text("alive"), "is-controller": Bool(false), "voters": Number(3),
	"machines": List{{"status": Text("started")}, {"status": Text("pending")}},
}

func TestConditions(t *testing.T) {
	for text, want := range map[string]bool{
		`life=="alive"`:                                               true,
		`life != 'alive'`:                                             false,
		`true || false && false`:                                      true,
		`(true || false) && false`:                                    false,
		`!is-controller && voters>=3`:                                 true,
		`voters < 3 || len(machines) > 2`:                             false,
		`startsWith(life, "al") && endsWith(life, "ve")`:              true,
		`forEach(machines, m => m.status == "started")`:               false,
		`forEach(machines, m => m.status != "down" && life=="alive")`: true,
	} {
		query, err := Parse(text, model)
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		if got, err := query.Holds(model); got != want || err != nil {
			t.Errorf("%s: got %t, %v", text, got, err)
		}
	}
}

func TestForEachDoesNotHoldOfNothing(t *testing.T) {
	query, err := Parse(`forEach(machines, m => true)`, model)
	if err != nil {
		t.Fatal(err)
	}
	if holds, err := query.Holds(Record{"machines": List{}}); holds || err != nil {
		t.Fatalf("got %t, %v", holds, err)
	}
}

func TestSlipsAreFoundBeforeAnyWait(t *testing.T) {
	for text, want := range map[string]string{
		``:                                     "want a value at the end",
		`life="alive"`:                         "write ==",
		`life=="alive`:                         "not closed",
		`life==started`:                        "quote text",
		`true || lfie=="x"`:                    `did you mean "life"`,
		`life`:                                 "must be true or false",
		`voters=="3"`:                          "cannot compare a number with text",
		`machines==machines`:                   "cannot compare",
		`(true`:                                "want ) at the end",
		`true true`:                            "want && or ||",
		`life.x=="a"`:                          `text has no "x"`,
		`foreach(machines, m => true)`:         `did you mean "forEach"`,
		`forEach(machines, m => m.staus=="x")`: `did you mean "status"`,
	} {
		if _, err := Parse(text, model); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
