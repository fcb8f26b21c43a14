package console_test

import (
	"crypto/x509"
	"encoding/base64"
	"errors"
	"html"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"rlog/internal/testkit"
	"rlog/internal/testkit/device"
	"rlog/internal/testkit/recorded"
	"rlog/receipts"
	"rlog/recorder"
	"rlog/recorder/console"
)

const origin = "https://console.example"

// A scene is a console on the directory of a running recorder, with its owner signed in.
type scene struct {
	t         *testing.T
	options   console.Options
	console   *console.Console
	recorder  *recorder.Recorder
	dir       string
	ownerLink string
	owner     *visitor
	// ahead is how far the console's clock is ahead.
	ahead time.Duration
}

func openRecorder(t *testing.T, dir string, log recorder.Connect) *recorder.Recorder {
	options := recorded.WithPolicy(dir)
	options.Console = origin
	options.Log = log
	return recorded.Open(t, options)
}

func newScene(t *testing.T, log recorder.Connect) *scene {
	s := &scene{t: t, dir: t.TempDir()}
	s.recorder = openRecorder(t, s.dir, log)
	s.options = console.Options{
		Dirs: []string{s.dir}, URL: origin, Log: log, Logger: slog.New(slog.DiscardHandler),
		OwnerLink: func(link string) { s.ownerLink = strings.TrimPrefix(link, origin) },
	}
	s.options.SetClock(func() time.Time { return time.Now().Add(s.ahead) })
	s.restart()
	t.Cleanup(func() { testkit.NoError(t, s.console.Close()) })
	return s
}

func (s *scene) restart() {
	if s.console != nil {
		testkit.NoError(s.t, s.console.Close())
	}
	s.console = testkit.Must(console.Open(s.options))
	s.owner = s.stranger()
	s.owner.get(s.ownerLink).is(http.StatusSeeOther)
}

// A visitor is a browser, with a device.
type visitor struct {
	*scene
	cookies map[string]*http.Cookie
	device  device.Device
}

func (s *scene) stranger() *visitor {
	return &visitor{scene: s, cookies: map[string]*http.Cookie{}, device: device.New(origin)}
}

type reply struct {
	t *testing.T
	*httptest.ResponseRecorder
}

func (v *visitor) send(method, path string, form url.Values, headers ...string) reply {
	request := httptest.NewRequest(method, origin+path, strings.NewReader(form.Encode()))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if method == http.MethodPost {
		request.Header.Set("Origin", origin)
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
		if name == "Host" {
			request.Host = value
		}
	}
	for _, cookie := range v.cookies {
		request.AddCookie(cookie)
	}
	out := httptest.NewRecorder()
	v.console.ServeHTTP(out, request)
	for _, line := range out.Header().Values("Set-Cookie") {
		cookie := testkit.Must(http.ParseSetCookie(line))
		v.cookies[cookie.Name] = cookie
	}
	return reply{v.t, out}
}

func (v *visitor) get(path string) reply { return v.send(http.MethodGet, path, nil) }

func (v *visitor) post(path string, form url.Values) reply {
	return v.send(http.MethodPost, path, form)
}

// is checks the status, and that the page has each part, or lacks it if it starts with "!".
func (r reply) is(status int, parts ...string) reply {
	r.t.Helper()
	_, text, isPage := strings.Cut(r.Body.String(), "<body>")
	if !isPage {
		text = r.Body.String()
	}
	text, _, _ = strings.Cut(text, "<script>")
	if r.Code != status {
		r.t.Fatalf("status %d, want %d: %s", r.Code, status, text)
	}
	for _, part := range parts {
		if unwanted, isNegated := strings.CutPrefix(part, "!"); strings.Contains(text, unwanted) == isNegated {
			r.t.Fatalf("%q is wrong about %s", part, text)
		}
	}
	return r
}

func (r reply) leadsTo(path string) {
	r.t.Helper()
	if to := r.is(http.StatusSeeOther).Header().Get("Location"); to != path {
		r.t.Fatalf("it leads to %s, and not %s", to, path)
	}
}

// last returns the last match of a pattern's group.
func (r reply) last(pattern string) string {
	r.t.Helper()
	matches := regexp.MustCompile(pattern).FindAllStringSubmatch(r.Body.String(), -1)
	if matches == nil {
		r.t.Fatalf("no %s in %s", pattern, r.Body)
	}
	return html.UnescapeString(matches[len(matches)-1][1])
}

var encode = base64.StdEncoding.EncodeToString

// answered does what passkey.js does: it fetches a challenge, and returns the form with the device's answer.
func (v *visitor) answered(challengePath string, form url.Values) url.Values {
	v.t.Helper()
	var asked struct {
		Challenge []byte `json:"challenge"`
		Ticket    string `json:"ticket"`
	}
	testkit.NoError(v.t, json.Unmarshal(v.post(challengePath, form).is(http.StatusOK).Body.Bytes(), &asked))
	data, client, signature := v.device.Answer(receipts.Hash(asked.Challenge))
	answered := url.Values{
		"ticket": {asked.Ticket}, "credential": {v.credential()},
		"authenticator_data": {encode(data)}, "client_data_json": {encode(client)}, "signature": {encode(signature)},
	}
	maps.Copy(answered, form)
	return answered
}

func (v *visitor) keyID() string { return v.device.Key().Public.Hash().String() }

func (v *visitor) credential() string { return encode([]byte(v.keyID())) }

func (s *scene) invite(name string) (link string) {
	s.owner.post("/invitations", url.Values{"name": {name}}).is(http.StatusSeeOther)
	return s.owner.get("/approvers").last(`(/enrol/\w+)`)
}

func (v *visitor) newKey() url.Values {
	public := testkit.Must(x509.MarshalPKIXPublicKey(v.device.Signer.Public()))
	return url.Values{"public_key": {encode(public)}, "credential": {v.credential()}}
}

func (v *visitor) enrol(link string) reply {
	return v.post(link, v.answered(link+"/challenge", v.newKey()))
}

func (v *visitor) signIn() reply { return v.post("/sign-in", v.answered("/sign-in/challenge", nil)) }

// change has the owner confirm or remove an approver.
func (s *scene) change(approver *visitor, how string) reply {
	return s.owner.post("/approvers/"+approver.keyID()+"/"+how, nil)
}

// approver returns somebody who is confirmed and signed in.
func (s *scene) approver(name string) *visitor {
	s.t.Helper()
	v := s.stranger()
	v.enrol(s.invite(name)).leadsTo("/enrolled")
	s.change(v, "confirm").leadsTo("/approvers")
	return v
}

// refund makes a call, and returns why it did not run.
func refund(r *recorder.Recorder, args string) *recorder.Refusal {
	call := r.Start(recorder.Request{Tool: "refund", Args: []byte(args)})
	err := call.Admitted()
	if refusal, isRefusal := errors.AsType[*recorder.Refusal](err); isRefusal {
		return refusal
	}
	if err := errors.Join(err, call.Record(recorder.OutcomeOK, []byte(`{}`)).Wait()); err != nil {
		panic(err)
	}
	return nil
}

// hold returns the path of a refund that is held.
func (s *scene) hold(args string) string { return "/held/" + refund(s.recorder, args).Hold }

// form returns the form on a held call's page, filled in with pairs of name and value.
func (v *visitor) form(path, verdict string, more ...string) url.Values {
	v.t.Helper()
	form := url.Values{"verdict": {verdict}, "root": {v.get(path).last(`name="root" value="(\w+)"`)}}
	for i := 0; i < len(more); i += 2 {
		form.Set(more[i], more[i+1])
	}
	return form
}

// signed returns that form as it is sent once the device has answered.
func (v *visitor) signed(path, verdict string, more ...string) url.Values {
	v.t.Helper()
	return v.answered(path+"/challenge", v.form(path, verdict, more...))
}

func contains(t *testing.T, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Fatalf("%q lacks %q", text, part)
	}
}
