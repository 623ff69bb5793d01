package delta

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"path"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/google/uuid"

	"landfall/internal/fault"
	"landfall/internal/store"
)

const (
	vectorMagic = 1681511377
	z85Digits   = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
	// encodedUUID is the length of 16 bytes in Z85.
	encodedUUID = 20
)

var errBadVector = fault.Final("a deletion vector is damaged")

// ID implements [lake.Deletions].
func (v *deletionVector) ID() string {
	if v.Offset == nil {
		return v.StorageType + v.PathOrInlineDv
	}
	return fmt.Sprintf("%s%s@%d", v.StorageType, v.PathOrInlineDv, *v.Offset)
}

// Count implements [lake.Deletions].
func (v *deletionVector) Count() int64 { return v.Cardinality }

// Load implements [lake.Deletions].
func (v *deletionVector) Load(ctx context.Context, st store.Store) (*roaring64.Bitmap, error) {
	if rows := v.rows.Load(); rows != nil {
		return rows, nil
	}
	data, err := v.read(ctx, st)
	if err != nil {
		return nil, err
	}
	if len(data) < 4 || binary.LittleEndian.Uint32(data) != vectorMagic {
		return nil, errBadVector
	}
	data = data[4:]
	// The count of buckets comes first, and the library allocates for it unchecked.
	if len(data) < 8 || binary.LittleEndian.Uint64(data) > uint64(len(data)) {
		return nil, errBadVector
	}
	rows := roaring64.New()
	if _, err := rows.ReadFrom(bytes.NewReader(data)); err != nil || rows.GetCardinality() != uint64(v.Cardinality) {
		return nil, errBadVector
	}
	v.rows.Store(rows)
	return rows, nil
}

func (v *deletionVector) read(ctx context.Context, st store.Store) ([]byte, error) {
	switch text := v.PathOrInlineDv; v.StorageType {
	case "i":
		return decodeZ85(text)
	case "u":
		name, ok := v.name()
		if !ok || v.Offset == nil {
			return nil, errBadVector
		}
		return readVector(ctx, st, name, *v.Offset, v.SizeInBytes)
	}
	return nil, errAbsolute
}

// name returns the file of a vector that is stored by a relative path.
func (v *deletionVector) name() (string, bool) {
	text := v.PathOrInlineDv
	folder := text[:max(0, len(text)-encodedUUID)]
	id, err := decodeZ85(text[len(folder):])
	if err != nil || len(id) != len(uuid.UUID{}) {
		return "", false
	}
	return path.Join(folder, vectorName(uuid.UUID(id))), true
}

// readVector reads data of the given size, which follows its length and precedes its checksum.
func readVector(ctx context.Context, st store.Store, name string, offset, size int64) ([]byte, error) {
	object, err := st.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	defer object.Close()
	if offset < 0 || size < 0 || size > object.Size()-offset-8 {
		return nil, fmt.Errorf("%s: %w", name, errBadVector)
	}
	stored := make([]byte, size+4)
	if _, err := object.ReadAt(stored, offset+4); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if crc32.ChecksumIEEE(stored[:size]) != binary.BigEndian.Uint32(stored[size:]) {
		return nil, fmt.Errorf("%s: %w", name, errBadVector)
	}
	return stored[:size], nil
}

func decodeZ85(text string) (data []byte, err error) {
	for ; len(text) >= 5; text = text[5:] {
		var word uint32
		for i := range 5 {
			digit := strings.IndexByte(z85Digits, text[i])
			if digit < 0 {
				return nil, errBadVector
			}
			word = word*85 + uint32(digit)
		}
		data = binary.BigEndian.AppendUint32(data, word)
	}
	return data, nil
}
