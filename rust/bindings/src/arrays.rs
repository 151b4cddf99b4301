//! The array boundary: NumPy's memory as the core's inputs and outputs.

use std::ops::{Deref, Range};

use covara::Context;
use covara::array::{Array, Element, Stack, copy_axes};
use covara::error::shape_text;
use covara::memory::reserve;
use numpy::npyffi::{self, NPY_ARRAY_WRITEABLE, PY_ARRAY_API};
use numpy::prelude::*;
use numpy::{PyArrayDyn, PyReadwriteArrayDyn, PyUntypedArray};
use pyo3::exceptions::{PyMemoryError, PyTypeError, PyValueError};
use pyo3::prelude::*;

use crate::errors::OrRaise;
use crate::runtime::run_sized;

/// An array argument that `covara._inputs._arguments.real_array` has passed.
pub type Input<'py> = Bound<'py, PyUntypedArray>;
/// A result on its way to Python.
pub type Object = Py<PyAny>;
/// The caller's array for a result, if there is one.
pub type Out<'a, 'py> = Option<&'a Bound<'py, PyAny>>;

/// A list of any length. PyO3's own conversion to `Vec` aborts when memory runs out.
pub struct List<T>(Vec<T>);

impl<'py, T: FromPyObjectOwned<'py>> FromPyObject<'_, 'py> for List<T> {
    type Error = PyErr;

    fn extract(items: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let mut list = Vec::new();
        reserve(&mut list, items.len()?).or_raise()?;
        for item in items.try_iter()? {
            list.push(item?.extract().map_err(Into::into)?);
        }
        Ok(Self(list))
    }
}

impl<T> Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

/// The address of the first entry, and the addresses that the entries cover.
fn extent(array: &Input) -> (usize, Range<usize>) {
    // SAFETY: the pointer is that of a live NumPy array.
    let data = unsafe { (*npyffi::_PyArray_GET_ITEM_DATA(array.as_array_ptr())).data } as usize;
    if array.is_empty() {
        return (data, data..data);
    }
    let mut covered = data..data + array.dtype().itemsize();
    for (&size, &stride) in array.shape().iter().zip(array.strides()) {
        let reach = (size - 1) * stride.unsigned_abs();
        if stride < 0 { covered.start -= reach } else { covered.end += reach }
    }
    (data, covered)
}

/// Views `array` in place, whatever its layout.
pub fn view<'a>(array: &'a Input, name: &'static str) -> PyResult<Array<'a>> {
    let dtype = array.dtype();
    let element = match (dtype.kind(), dtype.itemsize()) {
        (b'f', 8) => Element::F64,
        (b'f', 4) => Element::F32,
        (b'f', 2) => Element::F16,
        (b'i', 8) => Element::I64,
        (b'i', 4) => Element::I32,
        (b'i', 2) => Element::I16,
        (b'i', 1) => Element::I8,
        (b'u', 8) => Element::U64,
        (b'u', 4) => Element::U32,
        (b'u', 2) => Element::U16,
        (b'u' | b'b', 1) => Element::U8,
        _ => return Err(PyTypeError::new_err(format!("{name} must be real, not {dtype}"))),
    };
    let (data, covered) = extent(array);
    let bytes = match covered.len() {
        0 => &[],
        // SAFETY: the array keeps this range alive for 'a, and `Output` never hands out memory
        // that overlaps an input. Bytes need no alignment.
        len => unsafe { std::slice::from_raw_parts(covered.start as *const u8, len) },
    };
    Ok(Array {
        name,
        bytes,
        offset: data - covered.start,
        shape: copy_axes(array.shape()),
        strides: copy_axes(array.strides()),
        element,
        swapped: dtype.is_native_byteorder() == Some(false),
    })
}

pub fn scalars<'a>(array: &'a Input, name: &'static str) -> PyResult<Stack<'a>> {
    view(array, name)?.scalars().or_raise()
}

pub fn vectors<'a>(array: &'a Input, name: &'static str) -> PyResult<Stack<'a>> {
    view(array, name)?.vectors().or_raise()
}

pub fn matrices<'a>(array: &'a Input, name: &'static str) -> PyResult<Stack<'a>> {
    view(array, name)?.matrices().or_raise()
}

pub fn square<'a>(array: &'a Input, name: &'static str) -> PyResult<Stack<'a>> {
    view(array, name)?.square_matrices().or_raise()
}

/// A float64 result in C order, which the core must fill completely.
pub struct Output<'py> {
    array: Bound<'py, PyArrayDyn<f64>>,
    /// Keeps other calls from writing to the caller's array meanwhile.
    _borrow: Option<PyReadwriteArrayDyn<'py, f64>>,
    /// The caller's array, when it cannot be written directly.
    copy_to: Option<Bound<'py, PyAny>>,
}

impl<'py> Output<'py> {
    /// A new array. NumPy allocates it, since it asks for huge pages.
    pub fn new(py: Python<'py>, shape: &[usize]) -> PyResult<Self> {
        let bytes = shape.iter().try_fold(8usize, |bytes, &size| bytes.checked_mul(size.max(1)));
        if bytes.is_none_or(|bytes| bytes > isize::MAX as usize) {
            let message = format!("a result of shape {} cannot fit in memory", shape_text(shape));
            return Err(PyMemoryError::new_err(message));
        }
        // SAFETY: the sizes fit `npy_intp`, NumPy only reads them, and a null result is raised.
        // The safe constructors would panic in place of raising MemoryError.
        let array = unsafe {
            let pointer = PY_ARRAY_API.PyArray_NewFromDescr(
                py,
                npyffi::get_type_object(py, npyffi::NpyTypes::PyArray_Type),
                numpy::dtype::<f64>(py).into_dtype_ptr(),
                shape.len() as _,
                shape.as_ptr() as *mut _,
                std::ptr::null_mut(),
                std::ptr::null_mut(),
                0,
                std::ptr::null_mut(),
            );
            Bound::from_owned_ptr_or_err(py, pointer)?.cast_into_unchecked()
        };
        let mut output = Self { array, _borrow: None, copy_to: None };
        covara::memory::populate(output.values());
        Ok(output)
    }

    /// The caller's `out` if there is one, else a new array. It may overlap the `inputs`.
    pub fn or_given(
        py: Python<'py>,
        shape: &[usize],
        out: Out<'_, 'py>,
        inputs: &[&Input],
    ) -> PyResult<Self> {
        let Some(out) = out else { return Self::new(py, shape) };
        let given = checked_out(out, shape)?;
        let covered = extent(given).1;
        let overlaps = inputs.iter().any(|input| {
            let other = extent(input).1;
            other.start < covered.end && covered.start < other.end
        });
        match out.cast::<PyArrayDyn<f64>>() {
            Ok(array) if array.is_c_contiguous() && array.is_aligned() && !overlaps => {
                let borrow = array
                    .try_readwrite()
                    .map_err(|_| PyValueError::new_err("out is being written by another call"))?;
                Ok(Self { array: array.clone(), _borrow: Some(borrow), copy_to: None })
            }
            _ => Ok(Self { copy_to: Some(out.clone()), ..Self::new(py, shape)? }),
        }
    }

    pub fn values(&mut self) -> &mut [f64] {
        match self.array.len() {
            0 => &mut [],
            // SAFETY: the array is contiguous and aligned, and is either new or borrowed by us.
            len => unsafe { std::slice::from_raw_parts_mut(self.array.data(), len) },
        }
    }

    pub fn py(&self) -> Python<'py> {
        self.array.py()
    }

    /// Fills the array by `kernel`, which runs as in [`run_sized`], and returns it.
    pub fn compute(
        mut self,
        numbers: usize,
        kernel: impl FnOnce(Context, &mut [f64]) -> covara::Result<()> + Send,
    ) -> PyResult<Object> {
        let (py, values) = (self.py(), self.values());
        run_sized(py, numbers, |context| kernel(context, values))?;
        self.finish()
    }

    /// The array to return to Python.
    pub fn finish(self) -> PyResult<Object> {
        let Some(out) = self.copy_to else { return Ok(self.array.into_any().unbind()) };
        out.set_item(out.py().Ellipsis(), self.array)?;
        Ok(out.unbind())
    }
}

fn checked_out<'a, 'py>(out: &'a Bound<'py, PyAny>, shape: &[usize]) -> PyResult<&'a Input<'py>> {
    let Ok(array) = out.cast::<PyUntypedArray>() else {
        let kind = out.get_type().name()?;
        return Err(PyTypeError::new_err(format!("out must be a NumPy array, not {kind}")));
    };
    let dtype = array.dtype();
    if (dtype.kind(), dtype.itemsize()) != (b'f', 8) {
        return Err(PyTypeError::new_err(format!("out must have dtype float64, not {dtype}")));
    }
    let refuse = |message| Err(covara::Error::Invalid(message)).or_raise();
    if array.shape() != shape {
        let (wanted, given) = (shape_text(shape), shape_text(array.shape()));
        return refuse(format!("out must have shape {wanted}, but has shape {given}"));
    }
    // SAFETY: the pointer is that of a live NumPy array.
    if unsafe { (*npyffi::_PyArray_GET_ITEM_DATA(array.as_array_ptr())).flags }
        & NPY_ARRAY_WRITEABLE
        == 0
    {
        return refuse("out is read-only".into());
    }
    Ok(array)
}
