// Package standin stands in for a cloud's plugin, such as lxd's, so that tests can have
// containers without root. It makes them as the local cloud makes machines.
package standin

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/plugins"
)

// The test binary is the stand-in too, when a script runs it with these set.
const (
	typeVariable   = "STAND_IN_TYPE"
	localVariable  = "STAND_IN_LOCAL"
	folderVariable = "STAND_IN_FOLDER"
)

// A test puts these files in the [Folder].
const (
	// NoImageFile makes containers fail.
	NoImageFile = ".no-image"
	// BadStartFile makes the next container fail to start, and no later one.
	BadStartFile = ".bad-start"
)

// Main must be the TestMain of a package that calls [Install].
func Main(m *testing.M) {
	if cloudType := os.Getenv(typeVariable); cloudType != "" {
		local, err := plugins.Launch(context.Background(), plugins.LaunchConfig{Path: os.Getenv(localVariable)})
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		plugins.Serve(standIn{localCloud: local, cloudType: cloudType, folder: os.Getenv(folderVariable)})
		return
	}
	os.Exit(m.Run())
}

// Folder holds the stand-in's instances, where the sandbox finds them as its own.
func Folder(sandbox *harness.Sandbox) string { return filepath.Join(sandbox.Data, "local") }

// Install makes the stand-in the plugin of these types, for the clusters that a sandbox bootstraps later.
func Install(t *testing.T, sandbox *harness.Sandbox, cloudTypes ...string) {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	for _, cloudType := range cloudTypes {
		script := fmt.Sprintf("#!/bin/sh\n%s=%s %s='%s' %s='%s' exec '%s'\n",
			typeVariable, cloudType, localVariable, harness.Binary(t, "muster-provider-local"), folderVariable, Folder(sandbox), self)
		if err := os.WriteFile(filepath.Join(sandbox.Home, "muster-provider-"+cloudType), []byte(script), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	sandbox.Setenv("MUSTER_PLUGIN_PATH", sandbox.Home)
}

type localCloud interface {
	plugins.Provider
	plugins.Installer
}

// standIn is the local provider under another type.
type standIn struct {
	localCloud
	cloudType, folder string
}

func (s standIn) Describe(context.Context) (plugins.Description, error) {
	return plugins.Description{Type: s.cloudType, Settings: []plugins.Setting{{Key: "project", Type: plugins.SettingString, Default: "default"}}}, nil
}

func (s standIn) Configure(ctx context.Context, cloud plugins.Cloud) (plugins.Site, error) {
	if s.cloudType == "lxd" && cloud.Config["container-host"] != "true" {
		return plugins.Site{}, plugins.Errorf(plugins.Invalid, "not configured as a container host")
	}
	return s.localCloud.Configure(ctx, plugins.Cloud{Endpoint: s.folder})
}

func (s standIn) Acquire(ctx context.Context, req plugins.AcquireRequest) (plugins.Instance, error) {
	if req.Spec.Settings["project"] != "default" {
		return plugins.Instance{}, plugins.Errorf(plugins.Invalid, "the settings lack their defaults")
	}
	if _, err := os.Stat(filepath.Join(s.folder, NoImageFile)); err == nil && s.cloudType == "lxd" {
		return plugins.Instance{}, plugins.Errorf(plugins.Invalid, "there is no image")
	}
	return s.localCloud.Acquire(ctx, req)
}

func (s standIn) Start(ctx context.Context, req plugins.StartRequest) error {
	if s.cloudType == "lxd" && os.Remove(filepath.Join(s.folder, BadStartFile)) == nil {
		return plugins.Errorf(plugins.NotFound, "its root disk has gone")
	}
	return s.localCloud.Start(ctx, req)
}
