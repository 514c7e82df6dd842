package main

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const inventoryFile = "../../acceptancetests/maassim/testdata/inventories/three-nodes.yaml"

func execute(ctx context.Context, args ...string) error {
	cmd := command()
	cmd.SetArgs(args)
	cmd.SetOut(io.Discard)
	return cmd.ExecuteContext(ctx)
}

func TestServesUntilStopped(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	done := make(chan error, 1)
	go func() { done <- execute(ctx, "--inventory", inventoryFile, "--dir", dir) }()
	for {
		if _, err := os.Stat(filepath.Join(dir, "clouds.yaml")); err == nil {
			break
		}
		select {
		case err := <-done:
			t.Fatalf("ended with %v before writing clouds.yaml", err)
		case <-time.After(5 * time.Millisecond):
		}
	}
	if _, err := os.Stat(filepath.Join(dir, "credentials.yaml")); err != nil {
		t.Error(err)
	}
	stop()
	if err := <-done; err != nil {
		t.Fatal(err)
	}
}

func TestBadArguments(t *testing.T) {
	dir := t.TempDir()
	for want, args := range map[string][]string{
		"are required":       {"--dir", dir},
		"absent.yaml":        {"--dir", dir, "--inventory", "absent.yaml"},
		"cannot be negative": {"--dir", dir, "--inventory", inventoryFile, "--node-cost", "-1s"},
		"not like 3.3.11":    {"--dir", dir, "--inventory", inventoryFile, "--maas-version", "new"},
	} {
		if err := execute(t.Context(), args...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v; want %q", args, err, want)
		}
	}
}
