// Package locate opens the store that a location names.
package locate

import (
	"net/url"
	"path/filepath"
	"regexp"
	"strings"

	"landfall/internal/fault"
	"landfall/internal/option"
	"landfall/internal/store"
)

// Options are the settings of a store. A destination inlines them.
type Options struct {
	Location option.Location `yaml:"location" required:"true" example:"./lake/orders" doc:"The table's folder. It is made if it is not there."`
}

// A scheme has two letters or more: one alone is a Windows drive.
var scheme = regexp.MustCompile(`^([a-zA-Z][a-zA-Z0-9+.-]+):/`)

// Open returns the store at the location. It does no I/O.
func (o Options) Open() (store.Store, error) {
	text := string(o.Location)
	if strings.TrimSpace(text) == "" {
		return nil, fault.WithHint(fault.Usage("the destination has no location"), "Name a folder with --to, or with destination.location.")
	}
	m := scheme.FindStringSubmatch(text)
	if m == nil {
		return store.NewDisk(text), nil
	}
	if !strings.EqualFold(m[1], "file") {
		// Only the scheme is shown, as the rest of a URL may hold a key.
		return nil, fault.WithHint(fault.Usage("locations that start with %s:// are not supported", m[1]), "Name a folder on a local disk.")
	}
	u, err := url.Parse(text)
	if err != nil || u.Host != "" && u.Host != "localhost" || u.RawQuery != "" || u.Fragment != "" {
		return nil, fault.WithHint(fault.Usage("the location is not a file URL such as file:///data/orders"), "Write it as a plain path.")
	}
	if drive := strings.TrimPrefix(u.Path, "/"); filepath.VolumeName(drive) != "" {
		u.Path = drive
	}
	return store.NewDisk(filepath.FromSlash(u.Path)), nil
}
