package ledger

import (
	"encoding/json"
	"slices"

	"landfall/internal/fault"
	"landfall/internal/record"
)

// formatVersion is the version of the stored form.
const formatVersion = 1

type stored struct {
	Version    int              `json:"version"`
	ClusterID  string           `json:"cluster_id"`
	Generation string           `json:"generation"`
	Positions  []storedPosition `json:"positions"`
	Skipped    []Range          `json:"skipped,omitempty"`
	Covered    []Range          `json:"covered,omitempty"`
}

type storedPosition struct {
	record.Partition
	Position
}

// MarshalJSON returns the form in which every destination stores a ledger.
func (l *Ledger) MarshalJSON() ([]byte, error) {
	s := stored{formatVersion, l.ClusterID, l.Generation, nil, l.Skipped, l.Covered}
	for _, p := range l.Positions.Partitions() {
		s.Positions = append(s.Positions, storedPosition{p, l.Positions[p]})
	}
	return json.Marshal(s)
}

// UnmarshalJSON reads a stored ledger, and refuses one from a later release.
func (l *Ledger) UnmarshalJSON(data []byte) error {
	var s stored
	if err := json.Unmarshal(data, &s); err != nil {
		return err
	}
	if s.Version != formatVersion {
		return fault.WithHint(fault.Final("the ledger has format version %d, and this Landfall reads version %d", s.Version, formatVersion),
			"Upgrade Landfall.")
	}
	// Read as it stands, either would send a run back to the start of its topics.
	if s.Generation == "" || slices.ContainsFunc(s.Positions, func(p storedPosition) bool { return p.Offset < 0 }) {
		return fault.Final("the ledger is damaged: it lacks a generation, or holds a negative offset")
	}
	*l = Ledger{s.ClusterID, s.Generation, Positions{}, s.Skipped, s.Covered}
	for _, p := range s.Positions {
		l.Positions[p.Partition] = p.Position
	}
	return nil
}
