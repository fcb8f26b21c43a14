package log

// RoutePatterns lists every route, for the tests of access and of the OpenAPI file.
func RoutePatterns() (patterns []string) {
	for _, route := range (&server{Log: new(Log)}).routes() {
		patterns = append(patterns, route.pattern)
	}
	return patterns
}
