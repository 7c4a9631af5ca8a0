package ffmpeg_test

import (
	"bytes"
	"strings"
	"testing"

	"zing/gridlet"
	"zing/gridlet/plan"
)

// ownFonts gives the user a font that no sandbox sees, as a link in ~/.fonts, and a rule that prefers it to Arial.
// It is DejaVu Serif under another name. The second line has a character that it lacks, and one that no font has.
const ownFonts = clip + `mkdir -p .fonts kept .config/fontconfig
	LC_ALL=C sed 's/DejaVu/OurOwn/g; s/D\x00e\x00j\x00a\x00V\x00u/O\x00u\x00r\x00O\x00w\x00n/g' /usr/share/fonts/truetype/dejavu/DejaVuSerif.ttf > kept/own.ttf
	ln -s ../kept/own.ttf .fonts/
	echo '<fontconfig><alias binding="strong"><family>Arial</family><prefer><family>OurOwn Serif</family></prefer></alias></fontconfig>' > .config/fontconfig/fonts.conf
	printf '1\n00:00:00,200 --> 00:00:01,000\nOlá <font face="R&D">you</font>\n\n2\n00:00:02,300 --> 00:00:02,800\n<font face="OurOwn Serif">Late ☃ \364\217\277\260</font> <b>b</b>\n' > s.srt
	`

func TestTextIsDrawnInTheSubmittersFonts(t *testing.T) {
	for name, filter := range map[string]string{
		"subtitles": "subtitles=s.srt:force_style=Fontsize=70",
		"by name":   `"drawtext=font=OurOwn Serif:text='at %{pts\:hms}':x=10*t:y=h-th"`,
		"by file":   "drawtext=text=Hello:fontfile=kept/own.ttf:fontsize=20:box=1",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			losslessly(ownFonts, "-i in.mp4 -an -vf "+filter, "mkv").run(t)
		})
	}
}

func TestAPieceInAnotherFontIsRefused(t *testing.T) {
	t.Parallel()
	dir, span := t.TempDir(), gridlet.Span{To: 30}
	shell(t, dir, ownFonts)
	job, err := planned(t, dir, "ffmpeg -i in.mp4 -vf subtitles=s.srt out.mp4")
	must(t, err)
	result := runPiece(t, job, span)
	result.Stderr.Inline = bytes.ReplaceAll(result.Stderr.Inline, []byte("found/"), []byte("/usr/share/fonts/"))
	if err := job.Check(t.Context(), span, result); err == nil || !strings.Contains(err.Error(), "where the plain command would use") {
		t.Errorf("the first piece to be checked gave %v", err)
	}
	for _, filter := range []string{"drawtext=text=%{n}", "drawtext=text=a:x=x+1", "drawtext=text=a,drawtext=text=b:font=Arial"} {
		if job, err := planned(t, dir, "ffmpeg -i in.mp4 -vf "+filter+" out.mp4"); err != nil || !isServed(job) {
			t.Errorf("%s gave %T, %v", filter, job, err)
		}
	}
	if whole := decided(t, dir, "ffmpeg -i in.mp4 -vf drawtext=text=%{localtime} out.mp4"); whole.Action == plan.Split || whole.Job != nil {
		t.Errorf("the time of day gave %v", whole)
	}
}
