// The data that view/serialization.py sends. This module has types only.

/**
 * @typedef {Record<string, number>} Index An index by canonical axis; negative in a border.
 * @typedef {{row: number, column: number, lane: number}} Position
 * @typedef {{x: number, y: number, width: number, height: number}} Rectangle
 * @typedef {{start: number, step: number, count: number}} Samples Equally spaced rows or columns.
 * @typedef {DataView | string} Bytes Binary from a kernel; base64 in saved HTML.
 *
 * @typedef {object} Target A cell, and through its index the same element in other panels.
 * @property {number} panel
 * @property {Index | null} index Null in an alignment gap.
 * @property {number} [offset] Identifies a cell that has no index.
 *
 * @typedef {object} LevelData
 * @property {number} size
 * @property {number} start
 * @property {number} span
 * @property {number} pitch
 * @property {Record<string, number>} steps
 *
 * @typedef {object} Ruler
 * @property {string} prefix
 * @property {string} quantity
 * @property {number} start
 * @property {number} stop
 * @property {number} first
 * @property {string} color
 * @property {number} width
 *
 * @typedef {{levels: LevelData[], unit: number, rulers: Ruler[]}} SideData
 *
 * @typedef {object} GridData
 * @property {SideData} rows
 * @property {SideData} columns
 * @property {SideData} lanes
 * @property {Record<string, number>} bounds
 * @property {Record<string, number>} gapBounds
 * @property {boolean} isTable
 * @property {number} leftMargin
 * @property {number} topMargin
 *
 * @typedef {{rows: Samples, columns: Samples, values: Bytes, flags: Bytes}} RegionData
 * @typedef {{label: string, count: number}} Chooser
 * @typedef {{label: string, quantity: string, template: string}} Equation
 * @typedef {Position & {label: string, color: string, step: number}} Highlight
 *
 * @typedef {object} PanelData
 * @property {string} title
 * @property {string} summary
 * @property {string[]} formula
 * @property {Record<string, string>} wordColors
 * @property {string} valueName
 * @property {"value" | "expected" | "error" | "heat"} role
 * @property {number} group Panels of one group show the same indices.
 * @property {boolean} isStorage
 * @property {boolean} isSource
 * @property {boolean} startsRow
 * @property {boolean} hasBits
 * @property {string} storage
 * @property {string} dtype
 * @property {number} itemSize
 * @property {string} layoutAxes
 * @property {Record<string, string>} axisNames Of the layout's axes, then of bordered ones.
 * @property {Index} sizes
 * @property {Index} paddedSizes
 * @property {Index} origin
 * @property {string[]} coordinates
 * @property {Equation[]} equations
 * @property {Chooser[]} choosers
 * @property {"channel" | "neutral" | "error" | "heat"} coloring
 * @property {[number, number]} range
 * @property {GridData} grid
 * @property {RegionData[]} regions The first one covers the grid.
 * @property {string[] | null} labels Of a table's cells.
 * @property {Highlight[] | null} highlights
 * @property {string} code
 *
 * @typedef {object} Palette
 * @property {string[]} channels
 * @property {string[]} valueColormap
 * @property {string[]} errorColormap
 * @property {string} toleratedError
 * @property {string} failure
 * @property {string} neutral
 * @property {string} nonFinite
 * @property {number} channelOpacity
 * @property {number} oddBatchOpacity
 * @property {number} neutralOpacity
 *
 * @typedef {object} CellStyle
 * @property {string} color
 * @property {number} opacity
 * @property {string} [textColor]
 * @property {boolean} [isHatched]
 * @property {boolean} [isMismatch]
 * @property {boolean} [isFaded]
 *
 * @typedef {{panel: number, count: number, first: Target[], worst: Target}} MismatchData
 *
 * @typedef {object} SceneData
 * @property {PanelData[]} panels
 * @property {Target | null} selection
 * @property {boolean} startsZoomed
 * @property {MismatchData | null} mismatches
 * @property {{label: string, style: CellStyle}[]} legend
 * @property {Palette} palette
 *
 * @typedef {object} Host What the viewer needs from a notebook or from a saved page.
 * @property {((message: object) => Promise<any>) | null} request Null without a kernel.
 * @property {(target: Target | null) => void} onSelect
 * @property {() => string} getCode
 * @property {() => Promise<string>} getSvg
 */
export {};
