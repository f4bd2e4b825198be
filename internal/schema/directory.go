package schema

import (
	"iter"
	"slices"
)

// directory is an immutable map from names, kept in their order. Sorted slices
// are far cheaper than a Go map to copy for a change, and to compare after it.
type directory[T comparable] struct {
	names  []string
	values []T
	// inPlace is set while a Model is built. A change then spoils the directory that it was made from.
	inPlace bool
}

func directoryOf[T comparable](byName map[string]T) directory[T] {
	d := directory[T]{names: sortedKeys(byName), values: make([]T, len(byName))}
	for i, name := range d.names {
		d.values[i] = byName[name]
	}
	return d
}

// get returns the value under name, or the zero value.
func (d directory[T]) get(name string) (value T) {
	if i, found := slices.BinarySearch(d.names, name); found {
		return d.values[i]
	}
	return value
}

func (d directory[T]) with(name string, value T) directory[T] {
	i, found := slices.BinarySearch(d.names, name)
	if found {
		d.values = splice(d.inPlace, d.values, i, i+1, value)
	} else {
		d.names, d.values = splice(d.inPlace, d.names, i, i, name), splice(d.inPlace, d.values, i, i, value)
	}
	return d
}

func (d directory[T]) without(name string) directory[T] {
	if i, found := slices.BinarySearch(d.names, name); found {
		d.names, d.values = splice(d.inPlace, d.names, i, i+1), splice(d.inPlace, d.values, i, i+1)
	}
	return d
}

// splice returns s with items in place of s[i:j].
func splice[T any](inPlace bool, s []T, i, j int, items ...T) []T {
	if inPlace {
		return slices.Replace(s, i, j, items...)
	}
	return slices.Concat(s[:i], items, s[j:])
}

// mapped returns d with each value replaced by what replace makes of it.
func (d directory[T]) mapped(replace func(T) T) directory[T] {
	values := make([]T, len(d.values))
	for i, value := range d.values {
		values[i] = replace(value)
	}
	d.values = values
	return d
}

// changes yields each name whose value differs from old's, with its value in d: the zero value if it is gone.
func (d directory[T]) changes(old directory[T]) iter.Seq2[string, T] {
	return func(yield func(string, T) bool) {
		var gone T
		for i, j, more := 0, 0, true; more && (i < len(d.names) || j < len(old.names)); {
			switch {
			case j == len(old.names) || i < len(d.names) && d.names[i] < old.names[j]:
				more = yield(d.names[i], d.values[i])
				i++
			case i == len(d.names) || d.names[i] != old.names[j]:
				more = yield(old.names[j], gone)
				j++
			default:
				more = d.values[i] == old.values[j] || yield(d.names[i], d.values[i])
				i, j = i+1, j+1
			}
		}
	}
}
