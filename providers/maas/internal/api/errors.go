package api

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"
)

// ErrNotMAAS is a reply that claims success but cannot be read.
var ErrNotMAAS = errors.New("the reply is not what the MAAS API sends")

// NoReplyError is a request that got no answer.
type NoReplyError struct {
	// Sent says that the request may have reached MAAS.
	Sent bool
	Err  error
	// text stands in for Err's, which can quote what the server wrote.
	text string
}

func (e *NoReplyError) Error() string {
	text := cmp.Or(e.text, e.Err.Error())
	if e.Sent {
		return "no reply from MAAS: " + text
	}
	return "cannot reach MAAS: " + text
}

func (e *NoReplyError) Unwrap() error { return e.Err }

// Cause tells apart refusals that share a status code.
type Cause int

// The causes of a refusal.
const (
	// Other leaves the status code to speak for itself.
	Other Cause = iota
	BadKey
	SkewedClock
	// Replayed means that MAAS has seen this very request before.
	Replayed
	// NoMatch means that allocate found no machine.
	NoMatch
	// Conflict means that MAAS rolled back after a database conflict.
	Conflict
	// NoSuchNode is MAAS's own 404 for a machine, as opposed to a proxy's.
	NoSuchNode
	// NotPermitted is MAAS's own 403, which has no body.
	NotPermitted
)

// Refusal is a reply other than 200. It holds no secret.
type Refusal struct {
	Status int
	Cause  Cause
	// Fields has MAAS's complaints about a form, by field.
	Fields map[string]string
	Text   string
}

func (r *Refusal) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("MAAS answered %d: %s", r.Status, r.Text), ": ")
}

// MayNotOwn says that MAAS may have refused a change because the node is not, or is no
// longer, the key's user's.
func (r *Refusal) MayNotOwn() bool {
	return r.Status == http.StatusForbidden || r.Status == http.StatusNotFound || r.Status == http.StatusConflict && r.Cause != Conflict
}

// RefusalOf returns the refusal in err, or one with no status.
func RefusalOf(err error) Refusal {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return *refusal
	}
	return Refusal{}
}

// MayStillLand says whether MAAS could yet act on the request that failed with err.
func MayStillLand(err error) bool {
	if lost, ok := errors.AsType[*NoReplyError](err); ok {
		return lost.Sent
	}
	// A proxy that gives up on MAAS answers with a 5xx of its own choosing.
	refusal := RefusalOf(err)
	return errors.Is(err, ErrNotMAAS) || refusal.Cause == Replayed ||
		refusal.Status == http.StatusRequestTimeout || refusal.Status > http.StatusInternalServerError
}

// Concluded says that MAAS will do no more for a deploy or a release that failed
// with err. A 503 that gives a reason is then MAAS's own: a proxy's is a page, or empty.
func Concluded(err error) bool {
	refusal := RefusalOf(err)
	return !MayStillLand(err) || refusal.Status == http.StatusServiceUnavailable && refusal.Text != http.StatusText(refusal.Status)
}

func (c *Client) noReply(r request, err error, sent bool) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	return &NoReplyError{Sent: sent, Err: err, text: c.quote(r, err.Error())}
}

func (c *Client) refusal(r request, resp *http.Response) *Refusal {
	// The status stands even if the body is cut short.
	raw, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBytes))
	body := strings.TrimSpace(string(raw))
	isPage := strings.HasPrefix(body, "<")
	refusal := &Refusal{Status: resp.StatusCode, Text: c.quote(r, body)}
	switch status := resp.StatusCode; {
	case status == http.StatusUnauthorized:
		refusal.Cause, refusal.Text = whyUnauthorised(body, resp.Header)
	case status == http.StatusConflict && (isPage || resp.Header.Get("Retry-After") != ""):
		// Before 3.3.5 only the HTML gives a conflict away.
		refusal.Cause, refusal.Text = Conflict, "a database conflict undid the request"
	case status == http.StatusConflict && (strings.HasPrefix(body, "No machine ") || strings.HasPrefix(body, "No available machine ")):
		refusal.Cause = NoMatch
	case status == http.StatusNotFound && strings.HasPrefix(body, "No Machine matches"):
		refusal.Cause = NoSuchNode
	case status == http.StatusForbidden && body == "":
		refusal.Cause, refusal.Text = NotPermitted, http.StatusText(status)
	case status/100 == 3:
		refusal.Text = "moved to " + c.quote(r, resp.Header.Get("Location"))
	case isPage || body == "":
		refusal.Text = http.StatusText(status)
	case status == http.StatusBadRequest:
		c.readFields(r, raw, refusal)
	}
	return refusal
}

func (c *Client) readFields(r request, body []byte, refusal *Refusal) {
	var fields map[string][]string
	if json.Unmarshal(body, &fields) != nil || len(fields) == 0 {
		return
	}
	refusal.Fields = map[string]string{}
	var complaints []string
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		refusal.Fields[name] = c.quote(r, strings.Join(fields[name], " "))
		complaints = append(complaints, c.quote(r, name)+": "+refusal.Fields[name])
	}
	refusal.Text = strings.Join(complaints, " ")
}

// whyUnauthorised uses its own words, because a 401's body can quote the key.
func whyUnauthorised(body string, header http.Header) (Cause, string) {
	body = strings.ToLower(body)
	var behind time.Duration
	if date, err := http.ParseTime(header.Get("Date")); err == nil {
		behind = time.Until(date).Round(time.Second)
	}
	switch {
	case behind > SignatureLifetime:
		return SkewedClock, fmt.Sprintf("this host's clock is %s behind MAAS's; set both from NTP", behind)
	case strings.Contains(body, "expired timestamp"):
		return SkewedClock, "the request looked over 5 minutes old; check this host's clock against MAAS's"
	case strings.Contains(body, "nonce already used"):
		return Replayed, "the request arrived twice"
	default:
		return BadKey, "the API key was refused; check maas-oauth in the credential"
	}
}

// quote makes the server's text safe to show.
func (c *Client) quote(r request, text string) string {
	for _, secret := range []string{r.form.Get("user_data"), c.key.secret, c.key.token, c.key.consumer} {
		if secret != "" {
			text = strings.NewReplacer(secret, "[redacted]", url.QueryEscape(secret), "[redacted]").Replace(text)
		}
	}
	return OneLine(text)
}

// OneLine shortens text from MAAS to one printable line.
func OneLine(text string) string {
	const maxRunes = 500
	words := strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	line := []rune(strings.Join(words, " "))
	if len(line) > maxRunes {
		return string(line[:maxRunes]) + "..."
	}
	return string(line)
}
