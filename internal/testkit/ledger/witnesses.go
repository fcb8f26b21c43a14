package ledger

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
)

// A RoundTripFunc is an http.RoundTripper.
type RoundTripFunc func(*http.Request) (*http.Response, error)

// RoundTrip calls f.
func (f RoundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// Watch returns a transport for the log's requests to its witnesses, which it tells apart by host.
// It notes every checkpoint that the log sends, and any witness that goes back behind a cosignature.
func (l *Ledger) Watch(next http.RoundTripper) http.RoundTripper {
	return RoundTripFunc(func(r *http.Request) (*http.Response, error) {
		if !strings.HasSuffix(r.URL.Path, "add-checkpoint") {
			return next.RoundTrip(r)
		}
		r = r.Clone(r.Context())
		request, err := peek(&r.Body)
		if err != nil {
			return nil, err
		}
		_, signed, _ := strings.Cut(request, "\n\n")
		witness := r.URL.Host
		floor := uint64(0)
		l.locked(func() {
			l.checkpoints[signed] = true
			floor = l.cosigned[witness]
		})
		response, err := next.RoundTrip(r)
		if err != nil {
			return nil, err
		}
		answer, err := peek(&response.Body)
		if err != nil {
			return nil, err
		}
		l.locked(func() {
			held := floor
			switch response.StatusCode {
			case http.StatusOK:
				held = numberOnLine(strings.TrimPrefix(request, "old "), 0)
				l.cosigned[witness] = max(l.cosigned[witness], numberOnLine(signed, 1))
			case http.StatusConflict:
				held = numberOnLine(answer, 0)
			}
			if held < floor {
				l.breaches = append(l.breaches,
					fmt.Errorf("the witness at %s cosigned %d entries, and went back to %d", witness, floor, held))
			}
		})
		return response, nil
	})
}

// peek reads a body, and leaves it to be read again.
func peek(body *io.ReadCloser) (string, error) {
	text, err := io.ReadAll(*body)
	(*body).Close()
	*body = io.NopCloser(bytes.NewReader(text))
	return string(text), err
}

// numberOnLine returns 0 if there is none.
func numberOnLine(text string, line int) (number uint64) {
	if lines := strings.Split(text, "\n"); line < len(lines) {
		number, _ = strconv.ParseUint(lines[line], 10, 64)
	}
	return number
}
