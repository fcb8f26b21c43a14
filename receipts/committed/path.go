package committed

import "strings"

// Path returns the part that a field is of, and the names that lead from there to its value.
func (f Field) Path() (part string, names []string) {
	segments := strings.Split(pathOf(f.Name), ".")
	for _, segment := range segments[1:] {
		names = append(names, unescapeSegment.Replace(segment))
	}
	return segments[0], names
}

// Exact returns the bytes of a value that has no canonical form, and whether the field holds such a one.
func (f Field) Exact() ([]byte, bool) {
	if pathOf(f.Name) == f.Name {
		return nil, false
	}
	return f.json(), true
}
