package containers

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
	// noImageFile, in the folder, makes containers fail.
	noImageFile = ".no-image"
	// badStartFile makes the next container fail to start, and no later one.
	badStartFile = ".bad-start"
)

func TestMain(m *testing.M) {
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
	if _, err := os.Stat(filepath.Join(s.folder, noImageFile)); err == nil && s.cloudType == "lxd" {
		return plugins.Instance{}, plugins.Errorf(plugins.Invalid, "there is no image")
	}
	return s.localCloud.Acquire(ctx, req)
}

func (s standIn) Start(ctx context.Context, req plugins.StartRequest) error {
	if s.cloudType == "lxd" && os.Remove(filepath.Join(s.folder, badStartFile)) == nil {
		return plugins.Errorf(plugins.NotFound, "its root disk has gone")
	}
	return s.localCloud.Start(ctx, req)
}

// bootstrap returns a cluster whose machines and containers are all instances
// of the sandbox.
func bootstrap(t *testing.T) *harness.Cluster {
	t.Helper()
	sandbox := harness.New(t)
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	folder := filepath.Join(sandbox.Data, "local")
	for _, cloudType := range []string{"rack", "lxd"} {
		write(t, filepath.Join(sandbox.Home, "muster-provider-"+cloudType), fmt.Sprintf("#!/bin/sh\n%s=%s %s='%s' %s='%s' exec '%s'\n",
			typeVariable, cloudType, localVariable, harness.Binary(t, "muster-provider-local"), folderVariable, folder, self))
	}
	sandbox.Setenv("MUSTER_PLUGIN_PATH", sandbox.Home)
	clouds := filepath.Join(sandbox.Home, "clouds.yaml")
	write(t, clouds, fmt.Sprintf("clouds:\n  rack:\n    type: rack\n    endpoint: %q\n", folder))
	sandbox.MustRun(t, "add-cloud", "rack", clouds)
	return sandbox.Bootstrap(t, "rack", "hosts")
}

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o700); err != nil {
		t.Fatal(err)
	}
}
