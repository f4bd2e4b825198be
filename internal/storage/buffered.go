package storage

import (
	"bufio"
	"errors"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const tableBufferBytes = 256 << 10

// bufferedDisk writes SSTables in large pieces. Pebble would make a system call
// for each block, which is half the cost of a flush or a compaction.
type bufferedDisk struct{ vfs.FS }

func (d bufferedDisk) Create(path string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := d.FS.Create(path, category)
	if err != nil || !strings.HasSuffix(path, ".sst") {
		return file, err
	}
	return bufferedFile{file, bufio.NewWriterSize(file, tableBufferBytes)}, nil
}

type bufferedFile struct {
	vfs.File
	buffer *bufio.Writer
}

func (f bufferedFile) Write(p []byte) (int, error) { return f.buffer.Write(p) }
func (f bufferedFile) Sync() error                 { return errors.Join(f.buffer.Flush(), f.File.Sync()) }
func (f bufferedFile) SyncData() error             { return errors.Join(f.buffer.Flush(), f.File.SyncData()) }
func (f bufferedFile) Close() error                { return errors.Join(f.buffer.Flush(), f.File.Close()) }

// SyncTo never reports a full sync, since bytes may remain in the buffer.
func (f bufferedFile) SyncTo(length int64) (fullSync bool, err error) {
	_, err = f.File.SyncTo(length)
	return false, err
}
