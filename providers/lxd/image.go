package lxd

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/plugins/providerutil"
	"github.com/muster-ha/muster/providers/lxd/internal/rest"
)

const (
	noImageServer     = "none"
	ubuntuImageServer = "https://cloud-images.ubuntu.com/releases"
	// incusImageServer stands in for Ubuntu's, whose images Incus does not read.
	incusImageServer = "https://images.linuxcontainers.org"
)

type wantedImage struct {
	base               plugins.Base
	arch, instanceType string
}

// release is the base to look for if no image has an alias for the default.
func (w wantedImage) release() plugins.Base {
	if w.base == (plugins.Base{}) {
		return plugins.Base{OS: "ubuntu", Channel: "24.04"}
	}
	return w.base
}

func (w wantedImage) releaseName() string { return w.release().OS + "@" + w.release().Channel }

func (w wantedImage) exactAlias(name string) string {
	if w.instanceType == typeVM {
		return "muster/" + name + "/" + w.arch + "/vm"
	}
	return "muster/" + name + "/" + w.arch
}

// aliases are the local names of the image, best first.
func (w wantedImage) aliases() []string {
	aliases := []string{w.exactAlias(w.releaseName()), w.releaseName()}
	if w.base == (plugins.Base{}) {
		return append([]string{w.exactAlias("default"), "muster/default"}, aliases...)
	}
	return aliases
}

// source says where a product downloads the image, given the setting for the server.
func (w wantedImage) source(product rest.Product, server string) rest.Source {
	base := w.release()
	alias := base.OS + "/" + base.Channel + "/cloud/" + w.arch
	switch {
	case product == rest.Incus && strings.TrimSuffix(server, "/") == ubuntuImageServer:
		server = incusImageServer
	case product == rest.LXD && base.OS == "ubuntu":
		alias = base.Channel + "/" + w.arch
	}
	return rest.Source{Type: "image", Mode: "pull", Protocol: "simplestreams", Server: server, Alias: alias, ImageType: w.instanceType}
}

// among returns the fingerprint of the best image, or "".
func (w wantedImage) among(images []rest.Image) string {
	for _, alias := range w.aliases() {
		for _, image := range images {
			if providerutil.DebianArch(image.Architecture) == w.arch && image.Type == w.instanceType && slices.Contains(image.Aliases, rest.Alias{Name: alias}) {
				return image.Fingerprint
			}
		}
	}
	return ""
}

// missing says that none of the images will do, and how to supply one.
func (w wantedImage) missing(product rest.Product, images []rest.Image) string {
	alias := w.aliases()[0]
	remedy := fmt.Sprintf("add one with %s image import FILE --alias %s", product.Command, alias)
	// A charm gives its machines a base, which surprises a site that has only ever needed the default image.
	if fallback := (wantedImage{arch: w.arch, instanceType: w.instanceType}).among(images); fallback != "" {
		remedy += fmt.Sprintf(", or let the default image stand for %s with %s image alias create %s %.12s", w.releaseName(), product.Command, alias, fallback)
	}
	return fmt.Sprintf("%s has no %s %s image with the alias %s (%s)", product.Name, w.arch, w.instanceType, alias, remedy)
}

// image returns the fingerprint of a local image, downloading one if need be.
// A download can outlast many calls; as a step of its own it cannot make an
// instance long after its claim was given up.
func (p *provider) image(ctx context.Context, s *site, project string, want wantedImage, server string) (string, error) {
	alias := want.exactAlias(want.releaseName())
	unlock, err := p.locks.Lock(ctx, project+"/"+alias)
	if err != nil {
		return "", err
	}
	defer unlock()
	collection := rest.Path(project, "images")
	var images []rest.Image
	local := func() (_ string, err error) {
		images, err = rest.Get[[]rest.Image](ctx, s.api, collection.Expanded())
		return want.among(images), err
	}
	if fingerprint, err := local(); fingerprint != "" || err != nil {
		return fingerprint, err
	}
	product := s.api.Product
	missing := want.missing(product, images)
	if server == "" || server == noImageServer {
		return "", plugins.Errorf(plugins.Invalid, "%s", missing)
	}
	// A download that outlasted an earlier call is waited for, and not begun again.
	if err := s.api.WaitAll(ctx, project, rest.Operation.AddsImage); err != nil {
		return "", fmt.Errorf("downloading %s: %w", want.releaseName(), err)
	}
	if fingerprint, err := local(); fingerprint != "" || err != nil {
		return fingerprint, err
	}
	_, failure := s.api.Change(ctx, http.MethodPost, collection, rest.NewImage{
		Source:     want.source(product, server),
		Aliases:    []rest.Alias{{Name: alias}},
		AutoUpdate: true,
	})
	if failure != nil && !rest.OperationFailed(failure) {
		return "", fmt.Errorf("downloading %s: %w", want.releaseName(), failure)
	}
	// A download also fails when an earlier one has just taken the alias.
	if fingerprint, err := local(); fingerprint != "" || err != nil {
		return fingerprint, err
	}
	if failure != nil {
		return "", plugins.Errorf(plugins.Invalid, "%s, and downloading one failed: %w", missing, failure)
	}
	return "", plugins.Errorf(plugins.Invalid, "%s, and the image server sent one of another architecture or type", missing)
}
