//go:build !linux

package mcpproxy

func hideFromChildren(func(setting string) bool) error { return nil }
