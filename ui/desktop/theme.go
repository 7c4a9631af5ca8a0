package desktop

import (
	"image/color"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"
)

// The appearances, as the user reads them and as they are stored.
const (
	followSystem = "Follow the system"
	light        = "Light"
	dark         = "Dark"
)

const (
	colorSidebar fyne.ThemeColorName = "sidebar"
	colorCard    fyne.ThemeColorName = "card"
	// colorTrack is the empty part of a chart.
	colorTrack fyne.ThemeColorName = "track"
)

const sizeCode, sizePairCode fyne.ThemeSizeName = "code", "pairCode"

// zingTheme is Fyne's theme in Zing's colours.
type zingTheme struct {
	fyne.Theme
	appearance string
}

func newTheme(appearance string) fyne.Theme { return zingTheme{theme.DefaultTheme(), appearance} }

func rgb(hex uint32) color.NRGBA {
	return color.NRGBA{R: uint8(hex >> 16), G: uint8(hex >> 8), B: uint8(hex), A: 0xff}
}

func faded(c color.Color, alpha uint8) color.NRGBA {
	paler := color.NRGBAModel.Convert(c).(color.NRGBA)
	paler.A = alpha
	return paler
}

func (t zingTheme) Color(name fyne.ThemeColorName, variant fyne.ThemeVariant) color.Color {
	switch t.appearance {
	case light:
		variant = theme.VariantLight
	case dark:
		variant = theme.VariantDark
	}
	pick := func(onLight, onDark uint32) color.Color {
		if variant == theme.VariantLight {
			return rgb(onLight)
		}
		return rgb(onDark)
	}
	switch name {
	case theme.ColorNamePrimary, theme.ColorNameHyperlink:
		return pick(0x6445f0, 0x7d63f7)
	case theme.ColorNameFocus:
		return faded(t.Color(theme.ColorNamePrimary, variant), 0x55)
	case theme.ColorNameSelection:
		return faded(t.Color(theme.ColorNamePrimary, variant), 0x28)
	case theme.ColorNameBackground:
		return pick(0xf6f6fa, 0x17171e)
	case colorSidebar:
		return pick(0xecebf5, 0x101015)
	case colorCard, theme.ColorNameOverlayBackground, theme.ColorNameMenuBackground:
		return pick(0xffffff, 0x22222c)
	case colorTrack, theme.ColorNameButton, theme.ColorNameDisabledButton:
		return pick(0xe9e8f2, 0x333341)
	case theme.ColorNameInputBackground:
		return pick(0xf1f0f7, 0x2c2c39)
	case theme.ColorNameSeparator:
		return pick(0xe0dfeb, 0x30303d)
	case theme.ColorNameInputBorder:
		return pick(0xb9b7cb, 0x5a5a70)
	case theme.ColorNameForeground:
		return pick(0x1e1c2e, 0xecebf5)
	case theme.ColorNameDisabled, theme.ColorNamePlaceHolder:
		return pick(0x69677e, 0x9d9bb2)
	case theme.ColorNameSuccess:
		return pick(0x16935b, 0x3ccb8a)
	case theme.ColorNameError:
		return pick(0xcf3346, 0xf26474)
	}
	return t.Theme.Color(name, variant)
}

func (t zingTheme) Size(name fyne.ThemeSizeName) float32 {
	switch name {
	case theme.SizeNameInputRadius, theme.SizeNameSelectionRadius:
		return 8
	case theme.SizeNameHeadingText:
		return 22
	case theme.SizeNameSubHeadingText:
		return 16
	case theme.SizeNameCaptionText:
		return 12
	case sizePairCode:
		return 44
	case sizeCode:
		return 13
	}
	return t.Theme.Size(name)
}

// seriesColor tells machines apart, on light and on dark.
func seriesColor(index int) color.NRGBA {
	palette := [...]uint32{0x7d63f7, 0x17b0a0, 0xf2a127, 0x3d9bf0, 0xe8619f, 0x86b93a, 0xc9744a, 0x8792ab}
	return rgb(palette[index%len(palette)])
}
