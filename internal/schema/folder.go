package schema

import (
	"fmt"
	"hash/crc32"
	"strings"
)

const (
	// NullFolder is Hive's name for a null partition value.
	NullFolder = "__HIVE_DEFAULT_PARTITION__"
	// These keep name=value, each cut and with its checksum, within the 255 bytes that file systems allow.
	longestFolderName, longestFolderValue = 100, 130
)

// Folder returns the name of the folder for a value of p, where nil is null.
func (p Partition) Folder(value *string) string {
	name, _ := escapeFolder(p.Name, longestFolderName)
	text := NullFolder
	if value != nil {
		text, _ = escapeFolder(*value, longestFolderValue)
	}
	return name + "=" + text
}

// FitsFolder reports whether a folder's name holds all of a partition value.
func FitsFolder(value []byte) bool {
	if len("%00")*len(value) <= longestFolderValue {
		return true
	}
	_, whole := escapeFolder(string(value), longestFolderValue)
	return whole
}

// escapeFolder escapes as Hive does, but all that any file system, store or reader dislikes.
// That takes in a leading underscore or dot, for which Hadoop's tools pass over a folder,
// and the word null, which DuckDB takes for one.
func escapeFolder(text string, longest int) (escaped string, whole bool) {
	var out []byte
	for i, c := range []byte(text) {
		plain := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '-'
		if plain && (i > 0 || !strings.EqualFold(text, "null")) || i > 0 && (c == '_' || c == '.' && i < len(text)-1) {
			out = append(out, c)
		} else {
			out = fmt.Appendf(out, "%%%02X", c)
		}
		if len(out) > longest {
			return fmt.Sprintf("%s-%08x", out, crc32.ChecksumIEEE([]byte(text))), false
		}
	}
	return string(out), true
}
