package hooktool

import (
	"context"
	"log/slog"
	"strings"

	"github.com/juju/errors"
	"github.com/spf13/pflag"

	"github.com/muster-ha/muster/internal/core/config"
)

// This file has the tools that need only a few lines each.

func jujuLog(c *Context, flags *pflag.FlagSet) action {
	levelName := flags.StringP("log-level", "l", "INFO", "TRACE, DEBUG, INFO, WARNING, ERROR or CRITICAL")
	debug := flags.Bool("debug", false, "Log at DEBUG")
	return func(_ context.Context, args []string, _ Files) (any, error) {
		if len(args) == 0 {
			return nil, usagef("no message specified")
		}
		// Python lets a charm invent levels, and a message is no reason to fail a hook.
		level, known := config.LevelNamed(*levelName)
		if *debug {
			level = slog.LevelDebug
		} else if !known {
			level = slog.LevelInfo
		}
		c.config.Log(level, strings.Join(args, " "))
		return nil, nil
	}
}

func jujuReboot(c *Context, flags *pflag.FlagSet) action {
	now := flags.Bool("now", false, "Kill the hook and reboot at once. The hook runs again after the boot")
	return func(ctx context.Context, _ []string, _ Files) (any, error) {
		if c.config.Task != nil {
			return nil, errRebootInTask
		}
		kind := RebootAfter
		if *now {
			kind = RebootNow
		}
		c.mu.Lock()
		c.reboot = max(c.reboot, kind)
		c.mu.Unlock()
		if *now {
			c.config.Kill()
			// An answer would let the hook take another step.
			<-ctx.Done()
		}
		return nil, nil
	}
}

func configGet(c *Context, flags *pflag.FlagSet) action {
	all := flags.BoolP("all", "a", false, "Include the options that have no value")
	return func(_ context.Context, args []string, _ Files) (any, error) {
		values := map[string]any{}
		for name, option := range c.config.Assignment.Definition.Options {
			if text, isSet := c.config.Assignment.Config[name]; isSet {
				values[name] = option.Type.Typed(text)
			} else if *all {
				values[name] = nil
			}
		}
		switch key := first(args); {
		case key == "":
			return values, nil
		case *all:
			return nil, usagef("cannot use argument --all together with key %q", key)
		default:
			return values[key], nil
		}
	}
}

func resourceGet(c *Context, _ *pflag.FlagSet) action {
	return func(ctx context.Context, args []string, _ Files) (any, error) {
		name := first(args)
		if name == "" {
			return nil, usagef("missing required resource name")
		}
		if _, declared := c.config.Assignment.Definition.Resources[name]; !declared {
			return nil, errors.Errorf("resource %q not found: the charm's metadata does not declare it", name)
		}
		path, err := c.config.Unit.Resource(ctx, name)
		// charm-helpers would take a newline for part of the path.
		return verbatim(path), errors.Annotate(err, "could not download resource")
	}
}

type cloudSpec struct {
	Type           string           `json:"type" yaml:"type"`
	Name           string           `json:"name" yaml:"name"`
	Region         string           `json:"region,omitempty" yaml:"region,omitempty"`
	Endpoint       string           `json:"endpoint,omitempty" yaml:"endpoint,omitempty"`
	Credential     *cloudCredential `json:"credential,omitempty" yaml:"credential,omitempty"`
	CACertificates []string         `json:"cacertificates,omitempty" yaml:"cacertificates,omitempty"`
	SkipTLSVerify  bool             `json:"skip-tls-verify,omitempty" yaml:"skip-tls-verify,omitempty"`
}

type cloudCredential struct {
	AuthType   string            `json:"auth-type" yaml:"auth-type"`
	Attributes map[string]string `json:"attrs,omitempty" yaml:"attrs,omitempty"`
}

func credentialGet(c *Context, _ *pflag.FlagSet) action {
	return func(ctx context.Context, _ []string, _ Files) (any, error) {
		cloud, err := c.config.Unit.Credential(ctx)
		if err != nil {
			return nil, errors.Annotate(err, "cannot access cloud credentials")
		}
		spec := cloudSpec{
			Type: cloud.GetType(), Name: cloud.GetName(), Region: cloud.GetRegion(), Endpoint: cloud.GetEndpoint(),
			CACertificates: cloud.GetCaCertificates(), SkipTLSVerify: cloud.GetSkipTlsVerify(),
		}
		if cloud.GetAuthType() != "" {
			spec.Credential = &cloudCredential{AuthType: cloud.GetAuthType(), Attributes: cloud.GetAttributes()}
		}
		return spec, nil
	}
}
