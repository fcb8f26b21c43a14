package httpapi_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/go-json-experiment/json"

	"rlog/api"
	"rlog/internal/testkit"
	"rlog/internal/testkit/recorded"
	"rlog/recorder/httpapi"
)

type service struct {
	t        *testing.T
	dir, url string
	token    string
	document *openapi3.T
}

func newService(t *testing.T) *service {
	s := &service{t: t, dir: t.TempDir(), document: testkit.Must(openapi3.NewLoader().LoadFromData(api.OpenAPI))}
	r := recorded.Open(t, recorded.WithPolicy(s.dir))
	s.token = testkit.Must(httpapi.Token(s.dir))
	traces := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a refused request got through") })
	server := httptest.NewServer(testkit.Must(httpapi.New(r, httpapi.Options{Token: s.token, Traces: traces})))
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

// post holds the answer to the OpenAPI file. headers are names and values in turn.
func (s *service) post(status int, path, body string, headers ...string) (answer httpapi.Answer) {
	s.t.Helper()
	r := testkit.Must(http.NewRequest(http.MethodPost, s.url+path, strings.NewReader(body)))
	r.Header.Set("Authorization", "Bearer "+s.token)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	r.Host = r.Header.Get("Host")
	response, err := http.DefaultClient.Do(r)
	testkit.NoError(s.t, err)
	defer response.Body.Close()
	text := testkit.Must(io.ReadAll(response.Body))
	if strings.HasSuffix(path, "/result") {
		path = "/v1/calls/{call_id}/result"
	}
	route := &routers.Route{Spec: s.document, Operation: s.document.Paths.Value(path).Post}
	err = openapi3filter.ValidateResponse(s.t.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: &openapi3filter.RequestValidationInput{Request: r, Route: route},
		Status:                 response.StatusCode, Header: response.Header, Body: io.NopCloser(bytes.NewReader(text)),
	})
	if err != nil || response.StatusCode != status {
		s.t.Fatalf("%.100s: got %d, want %d: %v: %s", body, response.StatusCode, status, err, text)
	}
	if status == http.StatusOK {
		testkit.NoError(s.t, json.Unmarshal(text, &answer))
	}
	return answer
}

func TestBadInputLosesNoOtherCall(t *testing.T) {
	s := newService(t)
	result := "/v1/calls/" + s.post(200, "/v1/calls", `{"tool":"book","args":{"note":"\ud800"}}`).CallID + "/result"
	for _, body := range []string{
		``, `[]`, `null`, `{"tool":"book"`, `{"tool":7}`, `{"args":{}}`, `{"tool":"a","tool":"b"}`,
		`{"tool":"book","recorded_by":"proxy"}`, `{"tool":"book","conversation":"` + strings.Repeat("c", 2000) + `"}`,
	} {
		s.post(400, "/v1/calls", body)
	}
	s.post(400, result, `{"outcome":"not_run"}`)
	s.post(404, "/v1/calls/nobody/result", `{"outcome":"ok"}`)
	huge := httptest.NewRequest(http.MethodPost, result, nil)
	huge.ContentLength = httpapi.MaxBody + 1
	huge.Header.Set("Authorization", "Bearer "+s.token)
	refused := httptest.NewRecorder()
	testkit.Must(httpapi.New(nil, httpapi.Options{Token: s.token})).ServeHTTP(refused, huge)
	if refused.Code != http.StatusRequestEntityTooLarge {
		t.Errorf("a huge result gets %d", refused.Code)
	}
	s.post(204, result, `{"outcome":"error"}`)
	s.post(409, result, `{"outcome":"ok"}`)
	recorded.Expect(t, s.dir, "book:intent book:error")
}

func TestThePolicyDecides(t *testing.T) {
	s := newService(t)
	const refund = `{"tool":"refund","args":{"amount":500},"wait":true}`
	denied := s.post(200, "/v1/calls", `{"tool":"wipe"}`)
	held := s.post(200, "/v1/calls", refund)
	recorded.Approve(s.dir, held.Hold)
	approved := s.post(200, "/v1/calls", refund)
	testkit.NoError(t, recorded.Reject(s.dir, s.post(200, "/v1/calls", refund).Hold, "once is enough"))
	rejected := s.post(200, "/v1/calls", refund)
	if denied.Decision != "deny" || held.Decision != "hold" || approved.Decision != "allow" ||
		rejected.Decision != "deny" || !rejected.Rejected || denied.CallID+held.CallID+rejected.CallID != "" {
		t.Errorf("the answers are %+v", []httpapi.Answer{denied, held, approved, rejected})
	}
}

func TestOnlyALocalProgramWithTheTokenIsServed(t *testing.T) {
	s := newService(t)
	for _, path := range []string{"/v1/calls", "/v1/calls/id/result", "/v1/traces"} {
		s.post(401, path, `{"tool":"t"}`, "Authorization", "")
		s.post(401, path, `{"tool":"t"}`, "Authorization", "Bearer "+s.token[1:])
		s.post(403, path, `{"tool":"t"}`, "Origin", "https://page.example")
		s.post(403, path, `{"tool":"t"}`, "Sec-Fetch-Site", "cross-site")
		s.post(403, path, `{"tool":"t"}`, "Host", "page.example")
	}
	recorded.Expect(t, s.dir, "")
	if again := testkit.Must(httpapi.Token(s.dir)); again != s.token {
		t.Error("a second process has another token")
	}
	_, _, err := httpapi.Listen(":0", s.dir)
	testkit.ErrorContains(t, err, "neither a loopback")
}
