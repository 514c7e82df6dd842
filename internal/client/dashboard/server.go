// Package dashboard serves "muster dashboard" to a browser on the same machine.
//
// Package live follows the cluster, pages draws it, and actions changes it. Each page is drawn
// here, whole. While it is open it is drawn again at each change and sent as a server-sent event,
// and the script in assets/ changes only what differs.
package dashboard

import (
	"context"
	"embed"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/dashboard/actions"
	"github.com/muster-ha/muster/internal/client/dashboard/live"
	"github.com/muster-ha/muster/internal/client/dashboard/pages"
)

//go:embed assets
var assets embed.FS

func isAsset(r *http.Request) bool {
	return r.Method == http.MethodGet && strings.HasPrefix(r.URL.Path, "/assets/")
}

// Config is what a dashboard is made from.
type Config struct {
	Env *command.Env
	// Conn is the user's own client of the controller to show.
	Conn *command.Conn
	// CLI runs the commands that the buttons stand for.
	CLI actions.CLI
	// TakesController reports whether the command of a name has the flag -c.
	TakesController func(command string) bool
	// Port is on 127.0.0.1. Zero means any that is free.
	Port  uint16
	Clock clock.Clock
}

// Server is a dashboard that is listening.
type Server struct {
	config    Config
	listener  net.Listener
	secrets   *secrets
	templates *pages.Templates

	// Serve sets these.
	site   *live.Site
	runner *actions.Runner
}

// Listen opens the port. The caller must then call Serve, or else Close.
func Listen(ctx context.Context, config Config) (*Server, error) {
	templates, err := pages.ParseTemplates()
	if err != nil {
		return nil, err
	}
	address := netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), config.Port)
	listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", address.String())
	if err != nil {
		return nil, err
	}
	port := listener.Addr().(*net.TCPAddr).AddrPort().Port()
	return &Server{config: config, listener: listener, secrets: newSecrets(port), templates: templates}, nil
}

// Close closes the port.
func (s *Server) Close() { _ = s.listener.Close() }

// URL lets in any browser that opens it.
func (s *Server) URL() string { return s.urlWith(s.secrets.token) }

// LaunchURL lets in only the first browser that opens it.
func (s *Server) LaunchURL() string { return s.urlWith(s.secrets.launchToken) }

func (s *Server) urlWith(token string) string {
	return fmt.Sprintf("http://%s/?%s=%s", s.listener.Addr(), tokenParameter, token)
}

// Serve answers until the context ends.
func (s *Server) Serve(ctx context.Context) error {
	s.site = live.Open(ctx, s.config.Conn, s.config.Clock)
	defer s.site.Close()
	s.runner = actions.NewRunner(ctx, s.config.Env, s.config.Conn, s.config.CLI)
	defer s.runner.Close()

	server := &http.Server{
		Handler:           s.guard(s.routes()),
		ReadHeaderTimeout: 10 * time.Second,
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ErrorLog:          slog.NewLogLogger(s.config.Env.Logger().Handler(), slog.LevelWarn),
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
		return errors.Annotate(err, "serving the dashboard")
	}
	return nil
}

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	for pattern, build := range pages.Routes() {
		mux.HandleFunc("GET "+pattern, func(w http.ResponseWriter, r *http.Request) { s.servePage(w, r, build) })
	}
	mux.HandleFunc("POST "+pages.FormPattern, s.withKey(s.startRun))
	mux.HandleFunc("POST "+pages.RunPattern, s.withKey(s.agreeToRun))
	mux.HandleFunc("POST /{$}", s.withKey(s.checkAgain))
	return mux
}

func (s *Server) startRun(w http.ResponseWriter, r *http.Request) {
	id, err := s.runner.Start(actions.Request{Action: actions.Name(r.PathValue("action")), Model: r.PathValue("model"), Form: r.PostForm})
	if err != nil {
		s.refuse(w, http.StatusNotFound, "There is no such action", "Nothing was changed.")
		return
	}
	http.Redirect(w, r, pages.RunPath(id), http.StatusSeeOther)
}

func (s *Server) agreeToRun(w http.ResponseWriter, r *http.Request) {
	id := actions.RunID(r.PathValue("run"))
	s.runner.Agree(id, r.PostForm.Get("offer"))
	http.Redirect(w, r, pages.RunPath(id), http.StatusSeeOther)
}

func (s *Server) checkAgain(w http.ResponseWriter, r *http.Request) {
	live.ReadAgain(s.site, live.CostlyFindings())
	http.Redirect(w, r, "/", http.StatusSeeOther)
}

// refuse answers with a page that says nothing of the cluster.
func (s *Server) refuse(w http.ResponseWriter, status int, title, advice string) {
	html, err := s.templates.Refusal(title, advice)
	writePage(w, status, html, err)
}
