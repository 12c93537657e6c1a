package catalog

import (
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"postern/models/jsontree"
)

// maxSubschemas bounds the work of inlining one schema. More would hardly fit in maxSchemaBytes.
const maxSubschemas = maxSchemaBytes / 8

// annotationKeywords may be overridden beside a $ref without changing which values are valid.
var annotationKeywords = strings.Fields("title description summary example examples default deprecated readOnly writeOnly")

// schemaBundler makes one schema of a document self-contained. It replaces each $ref with its target, but for a
// recursive one, which points into $defs.
type schemaBundler struct {
	document openAPIDocument
	// ancestors are the references that are being inlined, and recursive those that need a definition.
	ancestors, recursive []string
	subschemaCount       int
}

func (b *schemaBundler) inlineReferences(schema *jsontree.Node, depth int) (*jsontree.Node, error) {
	if b.subschemaCount++; b.subschemaCount > maxSubschemas {
		return nil, errSchemaTooLarge
	} else if depth > jsontree.MaxDepth {
		return nil, errSchemaTooDeep
	} else if schema == nil {
		return nil, nil
	}
	copied, err := mapSubschemas(schema, func(subschema *jsontree.Node, _ string) (*jsontree.Node, error) {
		return b.inlineReferences(subschema, depth+1)
	})
	index := slices.IndexFunc(schema.Members, func(m jsontree.Member) bool { return m.Name == "$ref" })
	if err != nil || index < 0 {
		return copied, err
	}
	reference := schema.Members[index].Value.Text
	if slices.Contains(b.ancestors, reference) && !slices.Contains(b.recursive, reference) {
		b.recursive = append(b.recursive, reference)
	}
	if position := slices.Index(b.recursive, reference); position >= 0 {
		copied.Members[index].Value = jsontree.NewString("#/$defs/" + url.PathEscape(b.getDefinitionName(position)))
		return copied, nil
	}
	target, err := b.inlineTarget(reference, depth)
	if err != nil {
		return nil, err
	}
	return mergeSiblings(target, slices.Delete(copied.Members, index, index+1)), nil
}

func (b *schemaBundler) inlineTarget(reference string, depth int) (*jsontree.Node, error) {
	target, err := b.document.findTarget(reference)
	if err != nil {
		return nil, err
	}
	b.ancestors = append(b.ancestors, reference)
	defer func() { b.ancestors = b.ancestors[:len(b.ancestors)-1] }()
	return b.inlineReferences(target, depth+1)
}

// mergeSiblings combines the target of a $ref with the keywords beside it.
func mergeSiblings(target *jsontree.Node, siblings []jsontree.Member) *jsontree.Node {
	if len(siblings) == 0 {
		return target
	}
	hasConstraint := slices.ContainsFunc(siblings, func(m jsontree.Member) bool { return !slices.Contains(annotationKeywords, m.Name) })
	if hasConstraint || !target.Is('{') {
		parts := &jsontree.Node{Kind: '[', Items: []*jsontree.Node{target, jsontree.NewObject(siblings...)}}
		return jsontree.NewObject(jsontree.Member{Name: "allOf", Value: parts})
	}
	overrides := jsontree.NewObject(siblings...)
	kept := slices.DeleteFunc(slices.Clone(target.Members), func(m jsontree.Member) bool { return overrides.Get(m.Name) != nil })
	return jsontree.NewObject(append(kept, siblings...)...)
}

// getDefinitionName returns the last segment of b.recursive[position], numbered from 1 so that it is unique.
func (b *schemaBundler) getDefinitionName(position int) string {
	return fmt.Sprintf("%s_%d", strings.NewReplacer("~", "_", "%", "_").Replace(path.Base(b.recursive[position])), position+1)
}

// attachDefinitions returns schema with the $defs that its recursive references need.
func (b *schemaBundler) attachDefinitions(schema *jsontree.Node) (*jsontree.Node, error) {
	if len(b.recursive) == 0 || schema == nil {
		return schema, nil
	}
	definitions := jsontree.NewObject(slices.Clone(schema.ListMembers("$defs"))...)
	for position := 0; position < len(b.recursive); position++ { // inlining a definition can add another
		definition, err := b.inlineTarget(b.recursive[position], 0)
		if err != nil {
			return nil, err
		}
		definitions.Members = append(definitions.Members, jsontree.Member{Name: b.getDefinitionName(position), Value: definition})
	}
	members := slices.DeleteFunc(slices.Clone(schema.Members), func(m jsontree.Member) bool { return m.Name == "$defs" })
	return jsontree.NewObject(append(members, jsontree.Member{Name: "$defs", Value: definitions})...), nil
}
