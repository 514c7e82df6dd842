package apiserver

import (
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/muster-ha/muster/internal/blobs"
	"github.com/muster-ha/muster/internal/domain"
	"github.com/muster-ha/muster/internal/replica"
	"github.com/muster-ha/muster/internal/store"
)

// serveBinary gives a joining machine the agent, and an agent any binary.
func (s *server) serveBinary(w http.ResponseWriter, request *http.Request) {
	digest := domain.Digest(strings.TrimPrefix(request.URL.Path, blobs.URLPath))
	joining := callerOf(request.Context()).joining
	offered := func(r store.Reader) (bool, error) {
		binaries, err := r.Binaries()
		return slices.ContainsFunc(binaries, func(b domain.Binary) bool {
			return b.SHA256 == digest && (b.Name == domain.AgentBinary || !joining)
		}), err
	}
	err := s.Replica.Sync(request.Context())
	known := false
	if err == nil {
		known, err = store.Read(request.Context(), s.store, offered)
	}
	if err == nil && !known {
		err = domain.NotFoundf("no such binary")
	}
	if err != nil {
		s.refuse(w, request, err)
		return
	}
	file, err := os.Open(s.Blobs.Path(digest))
	if err != nil {
		// This controller has yet to fetch it, and another has it.
		s.refuse(w, request, replica.ErrNotReady)
		return
	}
	defer func() { _ = file.Close() }()
	w.Header().Set("Content-Type", "application/octet-stream")
	http.ServeContent(w, request, "", time.Time{}, file)
}
