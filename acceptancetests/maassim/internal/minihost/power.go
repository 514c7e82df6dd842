package minihost

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/muster-ha/muster/plugins/providerutil"
)

// SetPower implements boot.Host. The node's addresses stay reserved while it is off.
func (h *host) SetPower(ctx context.Context, on bool) error {
	switch wasOff := h.off.Swap(!on); {
	case on && wasOff:
		// An agent that has uninstalled itself has deleted its folder.
		if err := providerutil.NewBootID(h.data); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return h.startEnabledServices()
	case on:
		return nil
	}
	if err := h.killAll(ctx); err != nil {
		return err
	}
	// A service's ExecStopPost must find the power still off.
	h.servicesMu.Lock()
	defer h.servicesMu.Unlock()
	for _, s := range h.services {
		<-s.exited
	}
	return nil
}

func (h *host) startEnabledServices() error {
	enabled, err := os.ReadDir(h.file(unitDir + "multi-user.target.wants"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	h.servicesMu.Lock()
	defer h.servicesMu.Unlock()
	for _, unit := range enabled {
		err = errors.Join(err, h.controlUnit("start", strings.TrimSuffix(unit.Name(), ".service"), false, nil))
	}
	return err
}
