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
		d.values = slices.Clone(d.values)
		d.values[i] = value
		return d
	}
	return directory[T]{
		names:  slices.Concat(d.names[:i], []string{name}, d.names[i:]),
		values: slices.Concat(d.values[:i], []T{value}, d.values[i:]),
	}
}

func (d directory[T]) without(name string) directory[T] {
	i, found := slices.BinarySearch(d.names, name)
	if !found {
		return d
	}
	return directory[T]{
		names:  slices.Concat(d.names[:i], d.names[i+1:]),
		values: slices.Concat(d.values[:i], d.values[i+1:]),
	}
}

// mapped returns d with each value replaced by what replace makes of it.
func (d directory[T]) mapped(replace func(T) T) directory[T] {
	values := make([]T, len(d.values))
	for i, value := range d.values {
		values[i] = replace(value)
	}
	return directory[T]{names: d.names, values: values}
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
