package mcpproxy

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"rlog/internal/web/httpclient"
)

// checkHost refuses DNS rebinding, in which a web page reaches the proxy under the page's own name.
// The upstream cannot spot that, since it is sent its own Host.
//
// Such a page has no certificate for the proxy. So it comes over plain HTTP, straight to the port
// that the proxy listens on, and its browser says both: in Origin, and in Host.
func checkHost(r *http.Request, behindTLSProxy bool) error {
	host := url.URL{Host: r.Host}
	if r.TLS != nil || httpclient.IsLoopback(strings.ToLower(host.Hostname())) {
		return nil
	}
	if origin := r.Header.Get("Origin"); origin != "" && !strings.HasPrefix(origin, "https://") {
		return errors.New("it comes from a web page")
	}
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	switch {
	case local == nil || !local.IP.IsLoopback():
		return nil
	case !behindTLSProxy:
		return errors.New("a proxy on loopback answers only to a loopback Host, unless it is behind a TLS proxy")
	case cmp.Or(host.Port(), "80") == strconv.Itoa(local.Port):
		return errors.New("its Host has the proxy's own port, as in DNS rebinding; " +
			"the TLS proxy in front must use another port, or send a loopback Host")
	}
	return nil
}

func isEndpoint(path, upstream string) bool {
	path = strings.TrimSuffix(path, "/")
	return path == "" || path == strings.TrimSuffix(upstream, "/")
}

// withQuery adds a client's query to the upstream's address. The client cannot change a parameter
// that the address sets, such as read_only=true.
func withQuery(upstream url.URL, query string) (*url.URL, error) {
	if query == "" {
		return &upstream, nil
	}
	fixed := upstream.Query()
	var pairs []string
	if upstream.RawQuery != "" {
		pairs = append(pairs, upstream.RawQuery)
	}
	for pair := range strings.SplitSeq(query, "&") {
		parsed, err := url.ParseQuery(pair)
		if err != nil {
			return nil, fmt.Errorf("its query is malformed: %w", err)
		}
		for name := range parsed {
			if slices.Contains(fixed[name], parsed.Get(name)) {
				continue
			}
			if err := checkParameter(name, fixed); err != nil {
				return nil, err
			}
			pairs = append(pairs, pair)
		}
	}
	upstream.RawQuery = strings.Join(pairs, "&")
	return &upstream, nil
}

func checkParameter(name string, fixed url.Values) error {
	stem := parameterStem(name)
	if stem == "method" || stem == "params" {
		// Some web frameworks merge the query into the body.
		return fmt.Errorf("a server could take %.40q in its query for a part of the message", name)
	}
	for other := range fixed {
		if parameterStem(other) == stem {
			return fmt.Errorf("its query changes %.40q, which the upstream's address sets", name)
		}
	}
	return nil
}

// parameterStem returns one text for "read_only", "readOnly" and "read_only[]".
func parameterStem(name string) string {
	stem, _, _ := strings.Cut(name, "[")
	return loosely(stem)
}
