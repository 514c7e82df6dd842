package main

import (
	"testing"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/providers/lxd"
)

func TestLXDHasNoNodesToQuarantine(t *testing.T) {
	description, err := lxd.New().Describe(t.Context())
	if err != nil || domain.HasNodes(description.Traits) {
		t.Fatalf("its members could be quarantined: traits %+v, error %v", description.Traits, err)
	}
}
