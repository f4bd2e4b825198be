// Package disktest lets a test see, delay or fail each call to a disk.
package disktest

import (
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

// Wrap returns a disk that calls before ahead of each operation, which fails if that does.
func Wrap(disk vfs.FS, before func(errorfs.Op) error) vfs.FS {
	return watched{errorfs.Wrap(disk, errorfs.InjectorFunc(before)), disk, before}
}

type watched struct {
	vfs.FS
	inner  vfs.FS
	before func(errorfs.Op) error
}

// ReuseForWrite makes up for errorfs, which would miss all that is done to a reused file, as most commit logs are.
func (w watched) ReuseForWrite(old, path string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if err := w.before(errorfs.Op{Kind: errorfs.OpReuseForWrite, Path: old}); err != nil {
		return nil, err
	}
	if err := w.inner.Rename(old, path); err != nil {
		return nil, err
	}
	return w.OpenReadWrite(path, category)
}
