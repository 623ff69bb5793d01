package delta

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"landfall/internal/batch"
	"landfall/internal/schema"
)

// checkpointColumns is a checkpoint's schema, as Spark writes it. summaryColumns is the
// part of it that a snapshot holds, and referenceColumns the part that names files.
var checkpointColumns, summaryColumns, referenceColumns = checkpointSchemas()

// addColumns reads a checkpoint's adds. Their statistics, which are most of their bytes, come
// in a second column, and so need not pass through JSON with the rest.
var addColumns = func() *schema.Schema {
	add := checkpointColumns.Fields[checkpointColumns.Type().Index("add")]
	last, summary := len(add.Type.Fields)-1, add
	add.Type, summary.Type = schema.StructOf(add.Type.Fields[:last]...), schema.StructOf(add.Type.Fields[last])
	summary.Name, summary.Physical = "summary", "add"
	return &schema.Schema{Fields: []schema.Field{add, summary}}
}()

func checkpointSchemas() (whole, summary, references *schema.Schema) {
	var (
		field  = schema.NewField
		object = func(name string, fields ...schema.Field) schema.Field { return field(name, schema.StructOf(fields...)) }

		text, flag   = schema.Type{Kind: schema.String}, schema.Type{Kind: schema.Bool}
		small, large = schema.Type{Kind: schema.Int}, schema.Type{Kind: schema.Long}
		texts, pairs = schema.ListOf(text), schema.MapOf(text, text)

		path, size         = field("path", text), field("size", large)
		partition, change  = field("partitionValues", pairs), field("dataChange", flag)
		rowID, rowsVersion = field("baseRowId", large), field("defaultRowCommitVersion", large)
	)
	vector := object("deletionVector", field("storageType", text), field("pathOrInlineDv", text), field("offset", small),
		field("sizeInBytes", small), field("cardinality", large), field("maxRowIndex", large))
	txn := object("txn", field("appId", text), field("version", large), field("lastUpdated", large))
	add := object("add", path, partition, size, field("modificationTime", large), change, field("tags", pairs),
		vector, rowID, rowsVersion, field("clusteringProvider", text), field("stats", text))
	remove := object("remove", path, field("deletionTimestamp", large), change, field("extendedFileMetadata", flag),
		partition, size, vector, rowID, rowsVersion)
	metadata := object("metaData", field("id", text), field("name", text), field("description", text),
		object("format", field("provider", text), field("options", pairs)), field("schemaString", text),
		field("partitionColumns", texts), field("configuration", pairs), field("createdTime", large))
	protocol := object("protocol", field("minReaderVersion", small), field("minWriterVersion", small),
		field("readerFeatures", texts), field("writerFeatures", texts))
	domain := object("domainMetadata", field("domain", text), field("configuration", text), field("removed", flag))
	return &schema.Schema{Fields: []schema.Field{txn, add, remove, metadata, protocol, domain}},
		&schema.Schema{Fields: []schema.Field{txn, object("add", path, size, vector), metadata, protocol, domain}},
		&schema.Schema{Fields: []schema.Field{object("add", path, vector), object("remove", path, field("deletionTimestamp", large), vector)}}
}

// addActions writes actions as rows, by way of their JSON, which has the same names and shape.
func addActions(w *spool, actions []action) error {
	rows := batch.New(checkpointColumns)
	for page := range slices.Chunk(actions, actionsPerPage) {
		data, err := json.Marshal(page)
		if err != nil {
			return err
		}
		var objects []map[string]any
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.UseNumber()
		if err := decoder.Decode(&objects); err != nil {
			return err
		}
		rows.Truncate(0)
		for _, object := range objects {
			rows.AddRow()
			if err := addFields(&rows.Column, object); err != nil {
				return err
			}
		}
		if err := w.add(rows); err != nil {
			return err
		}
	}
	return nil
}

func addFields(c *batch.Column, object map[string]any) (err error) {
	for _, child := range c.Children {
		value := object[child.Field.Name]
		if child.Field.Name == "dataChange" {
			value = false // a checkpoint states files, and changes none
		}
		err = errors.Join(err, addValue(child, value))
	}
	return err
}

// addValue adds the JSON form of a part of an action, whose shape is the column's.
func addValue(c *batch.Column, value any) (err error) {
	switch v := value.(type) {
	case nil:
	case []any:
		c.AddList()
		for _, element := range v {
			c.AddElement()
			err = errors.Join(err, addValue(c.Children[0], element))
		}
	case map[string]any:
		if c.Kind == schema.Struct {
			c.AddStruct()
			return addFields(c, v)
		}
		c.AddList()
		for _, key := range slices.Sorted(maps.Keys(v)) {
			c.AddElement()
			err = errors.Join(err, addValue(c.Children[0], key), addValue(c.Children[1], v[key]))
		}
	default:
		if !c.AddText(fmt.Append(nil, v)) {
			return fmt.Errorf("%s is %v, which a checkpoint cannot hold", c.Field.Name, v)
		}
	}
	return err
}
