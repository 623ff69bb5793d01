//go:build !linux

package store

func fileSystemOf(string) fileSystem { return nil }
