package dashboard

import (
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"
)

const (
	tokenParameter = "token"
	// keyField is added to each form by the page's script.
	keyField = "key"

	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

// secrets decide who may use one dashboard. They last as long as its process.
type secrets struct {
	// token is in the URL that is printed.
	token string
	// launchToken is in the URL that a browser is started with. Other users can read
	// a program's arguments, so it works once.
	launchToken string
	launched    atomic.Bool
	// session is the cookie's value.
	session, cookieName string
	// key is needed for a change as well as the cookie. A browser sends a cookie to every
	// port of its host, but keeps the key, in local storage, for this one alone.
	key string
}

func newSecrets(port uint16) *secrets {
	return &secrets{
		token: rand.Text(), launchToken: rand.Text(), session: rand.Text(), key: rand.Text(),
		cookieName: fmt.Sprint("muster-dashboard-", port),
	}
}

func same(given, secret string) bool {
	return subtle.ConstantTimeCompare([]byte(given), []byte(secret)) == 1
}

// isLoopback refuses a name that an attacker's DNS has pointed here. The port may be any, as through "ssh -L".
func isLoopback(host string) bool {
	return slices.Contains([]string{"127.0.0.1", "localhost", "::1"}, (&url.URL{Host: host}).Hostname())
}

// fromElsewhere reports whether a page of another origin made a request.
func fromElsewhere(r *http.Request) bool {
	origin, site := r.Header.Get("Origin"), r.Header.Get("Sec-Fetch-Site")
	return origin != "" && origin != "http://"+r.Host || site != "" && site != "same-origin" && site != "none"
}

// guard lets through only the requests of a browser that was given the URL. It serves the assets
// itself, to anyone, since a refusal needs its styles and no other handler may see a stranger's request.
func (s *Server) guard(next http.Handler) http.Handler {
	files := http.FileServerFS(assets)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		// With no-referrer, a browser would send forms with the origin "null".
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")

		cookie, err := r.Cookie(s.secrets.cookieName)
		hasSession := err == nil && same(cookie.Value, s.secrets.session)
		switch {
		case !isLoopback(r.Host):
			http.Error(w, "The dashboard answers only to 127.0.0.1 and localhost.", http.StatusForbidden)
		case r.Method == http.MethodGet && r.URL.Query().Has(tokenParameter) && r.Header.Get("Origin") == "":
			s.logIn(w, r)
		case fromElsewhere(r):
			s.refuse(w, http.StatusForbidden, "Another site sent you here", "The dashboard takes no request from another site. If you meant to come, go on to the overview.")
		case isAsset(r):
			files.ServeHTTP(w, r)
		case hasSession:
			next.ServeHTTP(w, r)
		default:
			s.refuseStranger(w)
		}
	})
}

// logIn trades a token for the cookie and the key, and takes the token out of the address bar.
func (s *Server) logIn(w http.ResponseWriter, r *http.Request) {
	token := r.URL.Query().Get(tokenParameter)
	if !same(token, s.secrets.token) && (!same(token, s.secrets.launchToken) || s.secrets.launched.Swap(true)) {
		s.refuseStranger(w)
		return
	}
	http.SetCookie(w, &http.Cookie{Name: s.secrets.cookieName, Value: s.secrets.session, Path: "/", HttpOnly: true, SameSite: http.SameSiteStrictMode})
	// A browser sends no fragment to any server. The page's script stores it, and removes it.
	http.Redirect(w, r, "/#"+keyField+"="+s.secrets.key, http.StatusSeeOther)
}

func (s *Server) refuseStranger(w http.ResponseWriter) {
	s.refuse(w, http.StatusUnauthorized, "This browser has not been let in",
		`Open the URL that "muster dashboard" printed, with its token. The token is new each time that the dashboard starts.`)
}

// withKey reads a form, and passes it on only if it has the key.
func (s *Server) withKey(next http.HandlerFunc) http.HandlerFunc {
	const largestForm = 4 << 20
	return func(w http.ResponseWriter, r *http.Request) {
		r.Body = http.MaxBytesReader(w, r.Body, largestForm)
		if err := r.ParseForm(); err != nil {
			s.refuse(w, http.StatusBadRequest, "The form could not be read", fmt.Sprintf("Nothing was changed: %v. A form holds up to %d MiB.", err, largestForm>>20))
			return
		}
		if !same(r.PostForm.Get(keyField), s.secrets.key) {
			s.refuse(w, http.StatusForbidden, "This browser may look, but not make changes",
				`Nothing was changed. Allow JavaScript and site data for this address, and open the URL that "muster dashboard" printed again.`)
			return
		}
		r.PostForm.Del(keyField)
		next(w, r)
	}
}
