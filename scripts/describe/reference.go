package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/provision/pluginhost"
	"github.com/muster-ha/muster/plugins"
)

// cloudTypes are those that are released. A folder of binaries may hold others.
var cloudTypes = []string{"local", "lxd", "maas", "manual"}

func writeReference(ctx context.Context, bin, dir string) error {
	client, agent, err := readPrograms(ctx, bin)
	if err != nil {
		return err
	}
	var providers []plugins.Description
	for _, cloudType := range cloudTypes {
		provider, err := pluginhost.Describe(ctx, filepath.Join(bin, "muster-provider-"+cloudType), "")
		if err != nil {
			return err
		}
		providers = append(providers, provider)
	}
	return errors.Join(
		writeFile(filepath.Join(dir, "commands.md"), commandReference(client, agent)),
		writeFile(filepath.Join(dir, "config.md"), configReference(providers)))
}

func commandReference(programs ...*page) string {
	out := newMarkdown("Commands")
	out.block("This is the text of `muster help COMMAND`. muster exits with 0 on success, 2 for bad usage and 1 for\n" +
		"any other failure. Results go to stdout, and all else to stderr.")
	for _, program := range programs {
		for _, p := range program.all() {
			out.command(p)
		}
	}
	return out.String()
}

func (m *markdown) command(p *page) {
	m.block("## " + p.name())
	for _, paragraph := range p.about {
		if paragraph.verbatim {
			m.code("text", paragraph.lines)
		} else {
			m.block(prose(strings.Join(paragraph.lines, "\n")))
		}
	}
	m.code("text", p.usage)
	if len(p.aliases) > 0 {
		m.block("Also spelled " + codeList(p.aliases) + ".")
	}
	var flags [][]string
	for _, flag := range p.flags {
		flags = append(flags, []string{code(flag.term), prose(flag.meaning)})
	}
	m.table([]string{"Flag", "Meaning"}, flags)
	m.code("sh", p.examples)
	for _, group := range p.groups {
		var commands [][]string
		for _, child := range group.pages {
			commands = append(commands, []string{fmt.Sprintf("[%s](#%s)", code(child.words[len(child.words)-1]), child.slug()), prose(child.summary)})
		}
		m.table([]string{group.title, ""}, commands)
	}
}

func configReference(providers []plugins.Description) string {
	out := newMarkdown("Config")
	out.block("`muster bootstrap --config` takes any key on this page, as `key=value` or in a YAML file.\n" +
		"A duration is written as `90s`, `45m` or `2h30m`.")
	out.block("## Controller")
	out.block("Read and set with `muster controller-config`.")
	out.keys(config.Controller().Keys())
	out.block("## Model")
	out.block("Read and set with `muster model-config`, and for every model with `muster model-defaults`.")
	common := config.Model(nil)
	out.keys(common.Keys())
	out.block("## Bootstrap only")
	out.keys(config.Bootstrap().Keys())
	for _, provider := range providers {
		out.block("## Clouds of type " + provider.Type)
		if len(provider.Constraints) > 0 {
			out.block("Constraints honoured: " + codeList(provider.Constraints) + ".")
		}
		var credentials [][]string
		for _, credential := range provider.Credentials {
			var attributes []string
			for _, attribute := range credential.Attributes {
				attributes = append(attributes, describeAttribute(attribute))
			}
			credentials = append(credentials, []string{code(credential.AuthType), strings.Join(attributes, ", ")})
		}
		out.table([]string{"Credential's `auth-type`", "Attributes"}, credentials)
		if len(credentials) == 0 {
			out.block("It needs no credential.")
		}
		out.keys(slices.DeleteFunc(config.Model(provider.Settings).Keys(), func(key config.Key) bool { return common.Has(key.Name) }))
	}
	return out.String()
}

func describeAttribute(attribute plugins.CredentialAttribute) string {
	var notes []string
	if attribute.Optional {
		notes = append(notes, "optional")
	}
	if attribute.File {
		notes = append(notes, "may be a path")
	}
	if len(notes) == 0 {
		return code(attribute.Name)
	}
	return fmt.Sprintf("%s (%s)", code(attribute.Name), strings.Join(notes, "; "))
}

func (m *markdown) keys(keys []config.Key) {
	var rows [][]string
	for _, key := range keys {
		meaning := prose(key.Help)
		if key.Fixed {
			meaning += ". Fixed at bootstrap"
		}
		rows = append(rows, []string{code(key.Name), string(key.Type), code(key.Default), meaning})
	}
	m.table([]string{"Key", "Type", "Default", "Meaning"}, rows)
}
