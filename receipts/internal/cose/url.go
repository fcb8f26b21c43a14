package cose

import (
	"strconv"
	"strings"
)

// IsCanonicalURL reports whether a log's URL is in the one form that section 6.2 of Sello's specification allows.
func IsCanonicalURL(url string) bool {
	rest, secure := strings.CutPrefix(url, "https://")
	authority, path, hasPath := strings.Cut(rest, "/")
	if !secure || !hasPath || strings.ContainsAny(rest, "?#") || strings.HasSuffix(path, "/") {
		return false
	}
	for segment := range strings.SplitSeq(path, "/") {
		if segment == "." || segment == ".." || !hasCanonicalEscapes(segment) {
			return false
		}
	}
	return isCanonicalAuthority(authority)
}

func isCanonicalAuthority(authority string) bool {
	host := authority
	if colon := strings.LastIndexByte(authority, ':'); colon > strings.LastIndexByte(authority, ']') {
		host = authority[:colon]
		port, err := strconv.ParseUint(authority[colon+1:], 10, 16)
		if err != nil || port == 443 {
			return false
		}
	}
	isForbidden := func(r rune) bool { return r <= ' ' || r == '@' || (r >= 'A' && r <= 'Z') }
	return host != "" && !strings.ContainsFunc(host, isForbidden)
}

func hasCanonicalEscapes(segment string) bool {
	const unreserved = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._~-"
	for {
		_, after, found := strings.Cut(segment, "%")
		if !found {
			return true
		}
		digits := after[:min(len(after), 2)]
		escaped, err := strconv.ParseUint(digits, 16, 8)
		if err != nil || len(digits) < 2 || digits != strings.ToUpper(digits) ||
			strings.IndexByte(unreserved, byte(escaped)) >= 0 {
			return false
		}
		segment = after[2:]
	}
}
