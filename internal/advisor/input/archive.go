package input

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
)

// limits bound the work and memory that one of the user's paths can cost.
type limits struct {
	// unpacked counts the bytes out of every layer, so a compressed tarball's count twice.
	unpacked int64
	members  int
	// cql counts the bytes of the scripts, which stay in memory.
	cql int
}

var defaultLimits = limits{unpacked: 16 << 30, members: 1_000_000, cql: 512 << 20}

const (
	// maxDepth allows for a zipped log in a node's compressed tarball in the cluster's, with room to spare.
	maxDepth = 8
	// maxWhole bounds a file that cannot be read as a stream: CQL, JSON, YAML, XML, or a zip that is not on disk.
	maxWhole = 128 << 20
	// magicSize is enough of a file to see a tarball's signature, which lies at tarMagicAt.
	magicSize  = 512
	tarMagicAt = 257
)

var (
	errLimit    = errors.New("too large to review")
	errUnpacked = fmt.Errorf("%w: the archive unpacks to more than the limit; unpack it and name the folder", errLimit)
)

// stream reads an open file of any kind.
func (w *walker) stream(src source, in io.Reader) error {
	if err := w.noteHost(src); err != nil {
		return err
	}
	if src.depth > maxDepth {
		return fmt.Errorf("%w: archives are nested more than %d deep", errLimit, maxDepth)
	}
	buffered := bufio.NewReader(in)
	magic, err := peek(buffered, magicSize)
	if err != nil {
		return err
	}
	inner := src
	inner.depth++
	switch {
	case strings.HasPrefix(magic, "\x1f\x8b"):
		return w.gzip(inner, buffered)
	case strings.HasPrefix(magic, "PK\x03\x04"), strings.HasPrefix(magic, "PK\x05\x06"):
		return w.zip(inner, in, buffered)
	case len(magic) == magicSize && strings.HasPrefix(magic[tarMagicAt:], "ustar") && strings.Contains(magic, "\x00"):
		return w.tar(inner, buffered)
	case hasAnyPrefix(magic, "BZh9", "\xfd7zXZ", "\x28\xb5\x2f\xfd", "7z\xbc\xaf", "Rar!\x1a", "Salted__"):
		return strayError("an encrypted archive, or one that is not tar, gzip or zip; unpack it and name the folder")
	}
	return w.file(src, buffered)
}

// peek returns the next n bytes, or as many as there are.
func peek(in *bufio.Reader, n int) (string, error) {
	head, err := in.Peek(n)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return string(head), err
}

func (w *walker) gzip(src source, in io.Reader) error {
	unpacked, err := gzip.NewReader(in)
	if err != nil {
		return damaged(err)
	}
	src.path = strings.TrimSuffix(src.path, ".gz")
	return w.stream(src, meter{unpacked, &w.left.unpacked})
}

func (w *walker) tar(src source, in io.Reader) error {
	archive := tar.NewReader(in)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			// A compressed tarball's checksum comes after its last member.
			_, err = io.Copy(io.Discard, in)
			return damaged(err)
		} else if err != nil {
			return damaged(err)
		}
		open := func() (io.ReadCloser, error) { return io.NopCloser(archive), nil }
		if err := w.member(src, header.Name, header.FileInfo(), open); err != nil {
			return err
		}
	}
}

// zip needs random access, which a file on disk gives. Any other is held in memory.
func (w *walker) zip(src source, original, buffered io.Reader) error {
	at, size := regularFile(original)
	if at == nil {
		data, err := readWhole(buffered)
		if err != nil {
			return err
		}
		at, size = bytes.NewReader(data), int64(len(data))
	}
	archive, err := zip.NewReader(at, size)
	if err != nil {
		return damaged(err)
	}
	for _, file := range archive.File {
		if err := w.member(src, file.Name, file.FileInfo(), file.Open); err != nil {
			return err
		}
	}
	return nil
}

func regularFile(in io.Reader) (io.ReaderAt, int64) {
	if file, ok := in.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			return file, info.Size()
		}
	}
	return nil, 0
}

// member charges the size that the archive declares, beyond which neither tar's nor zip's reader goes.
func (w *walker) member(archive source, name string, info os.FileInfo, open func() (io.ReadCloser, error)) error {
	if w.left.members--; w.left.members < 0 {
		return fmt.Errorf("%w: the archive has more members than the limit; unpack it and name the folder", errLimit)
	}
	if info.Size() < 0 || info.Size() > w.left.unpacked {
		return errUnpacked
	}
	w.left.unpacked -= info.Size()
	name = strings.ReplaceAll(name, `\`, "/")
	if !info.Mode().IsRegular() || isLeftOut(name) {
		return nil
	}
	src := archive.child(name)
	in, err := open()
	if err != nil {
		return w.tolerate(src, damaged(err))
	}
	defer in.Close()
	return w.tolerate(src, w.stream(src, damageReader{in}))
}

// A meter fails once more has been read through it than is left.
type meter struct {
	io.Reader
	left *int64
}

func (m meter) Read(p []byte) (int, error) {
	n, err := damageReader{m.Reader}.Read(p)
	if *m.left -= int64(n); *m.left < 0 {
		return 0, errUnpacked
	}
	return n, err
}

// A damageReader words the errors of a reader that unpacks.
type damageReader struct{ io.Reader }

func (d damageReader) Read(p []byte) (int, error) {
	n, err := d.Reader.Read(p)
	if !errors.Is(err, io.EOF) {
		err = damaged(err)
	}
	return n, err
}

var errDamaged = errors.New("the archive is damaged or cut short")

func damaged(err error) error {
	if err == nil || errors.Is(err, errLimit) || errors.Is(err, errDamaged) {
		return err
	}
	return fmt.Errorf("%w (%s)", errDamaged, err.Error())
}

func readWhole(in io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(in, maxWhole+1))
	if len(data) > maxWhole {
		return nil, fmt.Errorf("larger than the limit of %d MiB for a file of its kind", maxWhole>>20)
	}
	return data, err
}
