package bench

import (
	"cmp"
	"fmt"
	"os"
	"slices"
)

const (
	glassScene = `cat > glass.pov <<END
#version 3.7;
global_settings { assumed_gamma 1 max_trace_level 8 }
camera { location <2, 4, -7> look_at 0 right x*1.3 }
light_source { <-4, 8, -5> rgb 1 } light_source { <6, 3, -2> rgb 0.4 }
sky_sphere { pigment { bozo turbulence 0.6 scale 0.3 } }
plane { y, -1 pigment { marble turbulence 0.8 } normal { ripples 0.4 } finish { reflection 0.2 } }
#for (I, 0, 11)
torus { 0.7, 0.25 rotate x*30*I translate 2.4*x rotate y*30*(I + clock) pigment { rgbf <1, I/12, 0.5, 0.8> } interior { ior 1.4 } }
#end
END`
	printedPage = `test -e "$KEPT/page.png" || convert -size 1240x1754 xc:white -font DejaVu-Serif -pointsize 20 \
	-annotate +80+90 "$(cat in.txt)" -colorspace gray -depth 8 -alpha off "$KEPT/page.png"
`
	photographs = `convert -seed 2 -size 200x150 plasma: -resize 800x600 -attenuate 0.3 +noise gaussian photo.jpeg
for n in $(seq $N); do cp photo.jpeg $n.jpg; done
`
)

func pageOfText(dir string, _ int) error { return writeText(dir, 2) }

// apps has a workload for every shipped app.
func apps() []*workload {
	return []*workload{
		{name: "ffmpeg", title: "ffmpeg, AVI to Matroska", probe: 100,
			command: "ffmpeg -v error -y -i in.avi -vf scale=854:-2,unsharp -c:v libx264 -preset fast -crf 21 -c:a aac out.mkv",
			script: `test -e "$KEPT/clip.avi" || ffmpeg -v error -f lavfi -i mandelbrot=s=720x404 -f lavfi -i sine -t 4 -q:v 3 -c:a pcm_s16le "$KEPT/clip.avi"
ffmpeg -v error -y -stream_loop -1 -i "$KEPT/clip.avi" -frames:v $N -c copy in.avi`},
		{name: "povray", title: "POV-Ray, a still", probe: 64, script: glassScene, command: "povray glass.pov +W$N +H1200 +A0.2 -D"},
		{name: "povray-frames", title: "POV-Ray, frames", probe: 2, script: glassScene, command: "povray glass.pov +W320 +H240 +A +KFF$N +KC -D +FT"},
		{name: "blender", title: "Blender", probe: 2, command: "blender -b s.blend -o //frames/f_#### -F JPEG -a", script: monkeyScene("")},
		{name: "convert", title: "ImageMagick, one image", probe: 120, command: "convert in.jpg -statistic median 9x9 -unsharp 0x3 -quality 90 out.jpg",
			script: `convert -seed 1 -size 400x400 plasma: -resize "1400x$N!" in.jpg`},
		{name: "mogrify", title: "ImageMagick, a batch", probe: 6, script: photographs, command: "mogrify -format png -resize 70% -sharpen 0x1 *.jpg"},
		{name: "tesseract", title: "Tesseract, to PDF", probe: 1, command: "tesseract scan.tif out --psm 6 pdf txt", generate: pageOfText,
			script: printedPage + `convert "$KEPT/page.png" -duplicate $((N - 1)) -density 150 -compress zip scan.tif`},
		{name: "pdftoppm", title: "pdftoppm", probe: 2, command: "pdftoppm -png -r 200 book.pdf page", generate: pageOfText,
			script: printedPage + `convert "$KEPT/page.png" -quality 70 page.jpg
tesseract page.jpg one --dpi 150 -c tessedit_do_invert=0 --psm 10 pdf
pdfunite $(yes one.pdf | head -$N) book.pdf`},
		{name: "blastp", title: "BLAST", probe: 20, command: "blastp -query queries.fa -db db/all -matrix BLOSUM45 -evalue 1e-3 -out hits.txt",
			generate: writeProteins, script: "makeblastdb -in all.fa -dbtype prot -out db/all"},
		{name: "hmmscan", title: "HMMER", probe: 100, command: "hmmscan --cpu 0 --domtblout domains.txt -o report.txt all.hmm queries.fa", generate: writeProteins,
			script: `test -e "$KEPT/all.hmm" || for n in $(seq 20); do
	head -$((2 * n)) all.fa | tail -2 | hmmbuild -n family --amino --informat afa one.hmm - >&2
	for copy in $(seq 25); do sed "s/^NAME.*/&$n-$copy/" one.hmm; done
done > "$KEPT/all.hmm"
cp "$KEPT/all.hmm" . && hmmpress -f all.hmm`},
		{name: "flac", title: "FLAC", target: 92, probe: 4, command: "flac -s -f -8 -p *.wav",
			script: `ffmpeg -v error -y -f lavfi -i anoisesrc=d=10:c=brown:r=44100:seed=1 -ac 2 -f wav take
for n in $(seq $N); do cp take $n.wav; done`},
		{name: "octave", title: "Octave", probe: 6, command: "octave-cli -qfH spectrum.m *.jpg",
			script: photographs + `cat > spectrum.m <<'END'
% zing: each file
% zing: writes *-spectrum.png
for name = argv()'
  picture = mean(double(imread(name{1})), 3);
  imwrite(uint8(12 * log(1 + abs(fftshift(fft2(picture))))), [name{1}(1:end-4) "-spectrum.png"]);
end
END`},
		{name: "xz", title: "xz", probe: 3000, generate: writeText, command: "xz -k -f -2 in.txt"},
		{name: "zstd", title: "zstd", probe: 3000, generate: writeText, command: "zstd -q -f -16 in.txt"},
		{name: "gzip", title: "gzip", probe: 12_000, generate: writeText, command: "gzip -k -f in.txt"},
		{name: "bzip2", title: "bzip2", probe: 10_000, generate: writeText, command: "bzip2 -k -f in.txt"},
		{name: "bzip2-4", title: "bzip2 -4", target: 92, probe: 10_000, generate: writeText, command: "bzip2 -k -f -4 in.txt"},
	}
}

func (w *workload) twoDonors(s *session) ([]figure, error) {
	if w.target == 0 {
		return s.onPair(w, minute, 1, 90)
	}
	return median(func(s *session) ([]figure, error) { return s.onPair(w, minute, 1, w.target) })(s)
}

// small times `zing APP …` as a user types it, on jobs around the size at which sharing begins to pay.
func (w *workload) small(s *session) ([]figure, error) {
	return s.withPool(s.oneHelper(), func(p *pool) (figures []figure, err error) {
		for _, units := range []int{max(w.probe/4, 1), 2 * w.probe} {
			argv, err := s.prepare(w, p.work, units)
			if err != nil {
				return figures, err
			}
			var plains, ours []float64
			for range 2 {
				plain, plainErr := s.timed(p.me.command(argv...), p.work)
				shared, err := p.ask(p.me, argv...)
				if err = cmp.Or(plainErr, err); err != nil {
					return figures, err
				}
				plains, ours = append(plains, plain.wall), append(ours, shared.wall)
			}
			plain := slices.Min(plains)
			figures = append(figures, figure{
				work: w.title + ", a small job", ours: "best of 2", reference: fmt.Sprintf("the plain command, %.2f s", plain),
				value: slices.Min(ours), target: 1.05*plain + 0.1, unit: " s", atMost: true,
			})
			if err := os.RemoveAll(p.work); err != nil {
				return figures, err
			}
		}
		return figures, nil
	})
}
