package function

import (
	"slices"

	"github.com/sibyldb/sibyl/internal/cql"
)

// collections is a family of types that a function accepts.
type collections struct {
	name    string
	include func(t *cql.Type) bool
}

func isSetOrList(t *cql.Type) bool { return t.Kind == cql.KindSet || t.Kind == cql.KindList }

func (l *library) addCollections() {
	all := collections{"collection", (*cql.Type).IsCollection}
	maps := collections{"map", func(t *cql.Type) bool { return t.Kind == cql.KindMap }}
	sequences := collections{"set or list", isSetOrList}
	numbers := collections{"numeric set/list", func(t *cql.Type) bool {
		return isSetOrList(t) && slices.Contains(numericTypes, t.Params[0])
	}}
	l.templates["map_keys"] = maps.template(func(t *cql.Type) *Function { return mapHalf(t, cql.SetOf(t.Params[0]), 0) })
	l.templates["map_values"] = maps.template(func(t *cql.Type) *Function { return mapHalf(t, cql.ListOf(t.Params[1]), 1) })
	l.templates["collection_count"] = all.template(countElements)
	l.templates["collection_min"] = sequences.template(foldElements(newMin))
	l.templates["collection_max"] = sequences.template(foldElements(newMax))
	l.templates["collection_sum"] = numbers.template(foldElements(newSum))
	l.templates["collection_avg"] = numbers.template(foldElements(newAverage))
}

func (c collections) template(build func(t *cql.Type) *Function) template {
	return func(call *Call) (*Function, error) {
		t, err := call.subject(c.name, 1, 1, nil)
		if err != nil {
			return nil, err
		}
		if !c.include(t) {
			return nil, call.wrongArgument(call.Args[0], "a "+c.name+" argument")
		}
		return build(t), nil
	}
}

// ofParts returns a function of the parts of one collection.
func ofParts(t, result *cql.Type, run body) *Function {
	return scalar(result, func(args [][]byte) ([]byte, error) {
		parts, err := t.Split(args[0])
		if err != nil {
			return nil, err
		}
		return run(parts)
	}, t)
}

// mapHalf returns the function that takes a map's keys, or from an offset of 1 its values.
func mapHalf(t, result *cql.Type, offset int) *Function {
	return ofParts(t, result, func(parts [][]byte) ([]byte, error) {
		half := make([][]byte, len(parts)/2)
		for i := range half {
			half[i] = parts[2*i+offset]
		}
		return result.Join(half), nil
	})
}

func countElements(t *cql.Type) *Function {
	return ofParts(t, cql.Int, func(parts [][]byte) ([]byte, error) {
		return cql.EncodeInt32(int32(len(parts) / len(t.Params))), nil
	})
}

func foldElements(start func(*cql.Type) Aggregate) func(*cql.Type) *Function {
	return func(t *cql.Type) *Function {
		return ofParts(t, t.Params[0], func(elements [][]byte) ([]byte, error) {
			fold := start(t.Params[0])
			for _, element := range elements {
				if element == nil {
					continue
				}
				if err := fold.Add(element); err != nil {
					return nil, err
				}
			}
			return fold.Result()
		})
	}
}
