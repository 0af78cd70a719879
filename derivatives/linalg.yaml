# == products ==

- name: matmul(Tensor self, Tensor other) -> Tensor
  doc: Matrix product, with broadcast batches. A vector counts as a row or a column.
  composite: products.matmul
  exports: [function, method, linalg]
  samples:
    calls:
      - x(3), x(3, 2)
      - x(3), x(2, 3, 2)
      - x(2, 2, 3), x(3)
      - x(2, 2, 3), x(3, 2)
      - x(2, 3), x(2, 3, 2)
      - x(2, 1, 2, 3), x(2, 3, 1)

- name: dot(Tensor self, Tensor tensor) -> Tensor
  doc: Sum of the products of two vectors.
  kernel: products.dot
  self: grad * conj(tensor)
  tensor: grad * conj(self)
  result: multilinear
  dtypes: [int, float, complex]
  batch: basic_batching.dot
  samples: {calls: ["x(4), x(4)", "x(0), x(0)"]}

- name: mv(Tensor self, Tensor vec) -> Tensor
  doc: Product of a matrix and a vector.
  kernel: products.mv
  self: unsqueeze(grad, 1) * conj(vec)
  vec: mv(conj(t(self)), grad)
  result: multilinear
  dtypes: [int, float, complex]
  batch: basic_batching.mv
  samples: {calls: ["x(3, 4), x(4)", "x(2, 0), x(0)"]}

- name: mm(Tensor self, Tensor mat2) -> Tensor
  doc: Product of two matrices.
  kernel: products.mm
  self: products.mm_like(grad, conj(t(mat2)), geometry(self))
  mat2: products.mm_like(conj(t(self)), grad, geometry(mat2))
  result: multilinear
  dtypes: [int, float, complex]
  batch: basic_batching.mm
  samples: {calls: ["x(3, 4), x(4, 2)", "x(2, 0), x(0, 3)", "x(1, 2), x(2, 1)"]}

- name: bmm(Tensor self, Tensor mat2) -> Tensor
  doc: Products of two equally long stacks of matrices.
  kernel: products.bmm
  self: bmm(grad, conj(transpose(mat2, 1, 2)))
  mat2: bmm(conj(transpose(self, 1, 2)), grad)
  result: multilinear
  dtypes: [int, float, complex]
  batch: basic_batching.bmm
  samples: {calls: ["x(2, 3, 2), x(2, 2, 3)", "x(0, 2, 2), x(0, 2, 1)"]}

- name: addmm(Tensor self, Tensor mat1, Tensor mat2, *, Scalar beta=1, Scalar alpha=1) -> Tensor
  doc: "`beta * self + alpha * mm(mat1, mat2)`."
  composite: products.addmm
  inplace: true
  samples: {calls: ["x(2), x(3, 4), x(4, 2)", "x(2, 2), x(2, 3), x(3, 2), beta=0, alpha=2"]}

- name: addmv(Tensor self, Tensor mat, Tensor vec, *, Scalar beta=1, Scalar alpha=1) -> Tensor
  doc: "`beta * self + alpha * mv(mat, vec)`."
  composite: products.add_product(self, mv(mat, vec), beta, alpha)
  widens: true
  inplace: true
  samples: {calls: ["x(3), x(3, 4), x(4), beta=0.5"]}

- name: baddbmm(Tensor self, Tensor batch1, Tensor batch2, *, Scalar beta=1, Scalar alpha=1) -> Tensor
  doc: "`beta * self + alpha * bmm(batch1, batch2)`."
  composite: products.baddbmm
  inplace: true
  samples: {calls: ["x(2, 2, 2), x(2, 2, 3), x(2, 3, 2), alpha=0.5"]}

# For float16. Unlike `widens`, it leaves a GPU its fast products.
- name: _scaled_product(Tensor self, Tensor mat2, float alpha, Tensor? addend=None, float beta=1.0) -> Tensor
  kernel: products.scaled_product
  self: _scaled_product(grad, mat2.mT, alpha)
  mat2: _scaled_product(self.mT, grad, alpha)
  addend: precision.widened(grad) * beta
  batch: composed
  dtypes: [float]
  node: AddmmBackward0
  samples: {calls: ["x(3, 4), x(4, 2), 0.5, x(2), 2.0", "x(2, 2, 3), x(2, 3, 1), 1.0"]}

- name: outer(Tensor self, Tensor vec2) -> Tensor
  doc: The matrix of all products of two vectors.
  composite: products.outer
  aliases: [ger]
  samples: {calls: ["x(3), x(2)"]}

# == contractions ==

- name: einsum(str equation, TensorList operands) -> Tensor
  doc: Sums of products in Einstein's notation, as matrix products in a cheap order.
  composite: einsum_plans.einsum
  exports: []
  samples:
    calls:
      - "'bij,bkj->bki', [x(2, 2, 3), x(1, 2, 3)]"
      - "'i,ij,j...', [x(2), x(2, 3), x(3, 2)]"
      - "'iij,k->ki', [x(2, 2, 2), x(2)]"

- name: tensordot(Tensor a, Tensor b, object dims=2) -> Tensor
  doc: Sums products over the last `dims` of `a` and the first of `b`, or over two lists of dims.
  composite: contractions.tensordot
  exports: [function]
  samples: {calls: ["x(2, 2, 3), x(2, 3)", "x(3, 2), x(2, 3), ([0], [1])", "x(2), x(2), 0"]}

- name: inner(Tensor self, Tensor other) -> Tensor
  doc: Sums products over the last dim of both.
  composite: contractions.inner
  samples: {calls: ["x(2, 3), x(2, 3)", "x(), x(2)"]}

- name: vdot(Tensor self, Tensor other) -> Tensor
  doc: "`dot`, with the first vector conjugated."
  composite: dot(conj(self), other)
  samples: {calls: ["x(3), x(3)"]}

- name: kron(Tensor self, Tensor other) -> Tensor
  doc: Kronecker product, a block of `other` times each element of `self`.
  composite: contractions.kron
  samples: {calls: ["x(2, 2), x(2, 3)", "x(2), x(2, 1)"]}

- name: cross(Tensor self, Tensor other, int? dim=None) -> Tensor
  doc: Cross product along `dim`, or along the first dim of length 3.
  composite: contractions.cross
  widens: true
  samples: {calls: ["x(2, 3), x(1, 3), -1"]}

- name: addbmm(Tensor self, Tensor batch1, Tensor batch2, *, Scalar beta=1, Scalar alpha=1) -> Tensor
  doc: "`beta * self + alpha * bmm(batch1, batch2).sum(0)`."
  composite: products.add_product(self, contractions.summed_bmm(batch1, batch2), beta, alpha)
  widens: true
  inplace: true
  samples: {calls: ["x(2, 2), x(2, 2, 3), x(2, 3, 2), alpha=0.5"]}

- name: addr(Tensor self, Tensor vec1, Tensor vec2, *, Scalar beta=1, Scalar alpha=1) -> Tensor
  doc: "`beta * self + alpha * outer(vec1, vec2)`."
  composite: contractions.addr
  widens: true
  inplace: true
  samples: {calls: ["x(2, 3), x(2), x(3), beta=0.5"]}

# == decompositions ==

# The kernels here take batches of one shape; the composites check and broadcast.

- name: _refuse_failure(Tensor info, str operator, str failure) -> Tensor
  kernel: matrices.refuse_failure
  differentiable: false
  batch: leading
  dtypes: [int]
  samples: {calls: ["index(1, 2), 'linalg.inv', 'singular'"]}

- name: linalg_cholesky(Tensor self, *, bool upper=False) -> Tensor
  doc: The triangular `L` for which `L @ L.mH` is a positive definite matrix, or with `upper`
    `L.mH`. Only that triangle is read. The gradient assumes that the input stays Hermitian.
  composite: cholesky_triangular.cholesky(self, upper, True)[0]
  dtypes: [float, complex]
  exports: [linalg]
  samples: {calls: ["definite(3)", "definite(2, 2), upper=True", "definite(0)"]}

- name: linalg_cholesky_ex(Tensor self, *, bool upper=False, bool check_errors=False) -> (Tensor L, Tensor info)
  doc: "`cholesky`, with the order of the first minor that is not positive, or 0, for an error."
  composite: cholesky_triangular.cholesky
  exports: [linalg]
  samples: &one_definite {calls: ["definite(2)"]}

- name: cholesky(Tensor self, bool upper=False) -> Tensor
  doc: The older name of `linalg.cholesky`.
  composite: linalg_cholesky(self, upper=upper)
  samples: *one_definite

- name: _cholesky(Tensor self, bool upper) -> (Tensor L, Tensor info)
  primitive: lapack_cholesky
  allocate: cholesky_triangular.new_factor
  kernel: cholesky_triangular.factor
  self: cholesky_triangular.cholesky_backward(*((grad.mH, L.mH) if upper else (grad, L)))
  batch: leading
  dtypes: [float, complex]
  node: LinalgCholeskyExBackward0
  samples: {calls: ["definite(2), False", "definite(2, 3), True"]}

- name: cholesky_solve(Tensor self, Tensor input2, bool upper=False) -> Tensor
  doc: Solves `A @ X = self`, given the Cholesky factor of `A`. The factor's gradient is that of a
    full matrix, so only its own triangle is meaningful.
  composite: cholesky_triangular.cholesky_solve
  dtypes: [float, complex]
  samples: {calls: ["x(2, 3, 1), lower(3)", "x(2, 2), upper(2, 2), True"]}

- name: _cholesky_solve(Tensor self, Tensor factor) -> Tensor
  kernel: cholesky_triangular.substitute_twice
  self, factor: cholesky_triangular.cholesky_solve_backward(grad, factor, result, wanted[1])
  batch: leading
  dtypes: [float, complex]
  samples: {calls: ["x(5, 1), lower(5)", "x(2, 2, 2), lower(2, 2)"]}

- name: cholesky_inverse(Tensor self, bool upper=False) -> Tensor
  doc: The inverse of a matrix, given its Cholesky factor. The gradient is as in `cholesky_solve`.
  composite: cholesky_triangular.cholesky_inverse
  samples: {calls: ["lower(3)", "upper(2, 2), True"]}

- name: linalg_solve_triangular(Tensor self, Tensor B, *, bool upper, bool left=True, bool unitriangular=False) -> Tensor
  doc: Solves `self @ X = B`, or without `left` `X @ self = B`, reading one triangle of `self`.
  composite: cholesky_triangular.solve
  exports: [linalg]
  samples:
    calls:
      - regular(2), x(2, 2, 2), upper=True
      - regular(2, 2), x(1, 2), upper=False, left=False, unitriangular=True

- name: triangular_solve(Tensor self, Tensor A, bool upper=True, bool transpose=False, bool unitriangular=False) -> (Tensor solution, Tensor cloned_coefficient)
  doc: The older form of `linalg.solve_triangular`, which takes the right-hand side first.
  composite: cholesky_triangular.solve_and_copy
  samples: {calls: ["x(2, 2), regular(2), True, True"]}

- name: _solve_triangular(Tensor self, Tensor B, bool upper, bool unit) -> Tensor
  primitive: lapack_solve_triangular
  allocate: B.new_empty(B.shape)
  kernel: cholesky_triangular.substitute
  self, B: cholesky_triangular.substitute_backward(grad, self, result, upper, unit, wanted[0])
  batch: leading
  dtypes: [float, complex]
  node: LinalgSolveTriangularBackward0
  samples: {calls: ["regular(3), x(3, 2), False, False", "regular(2), x(2, 0), True, True"]}

- name: linalg_lu(Tensor A, *, bool pivot=True) -> (Tensor P, Tensor L, Tensor U)
  doc: "`A = P @ L @ U`, for a permutation, a lower triangle with a unit diagonal, and an upper one."
  composite: lu_solvers.lu
  exports: [linalg]
  samples: &tall {calls: ["x(3, 2)"]}

- name: linalg_lu_factor(Tensor A, *, bool pivot=True) -> (Tensor LU, Tensor pivots)
  doc: The triangles of `lu` in one matrix, and its row swaps counted from 1. It refuses a zero pivot.
  composite: lu_solvers.lu_factor(A, pivot, True)[:2]
  exports: [linalg]
  samples: *tall

- name: linalg_lu_factor_ex(Tensor A, *, bool pivot=True, bool check_errors=False) -> (Tensor LU, Tensor pivots, Tensor info)
  doc: "`lu_factor`, with the position of the first zero pivot, or 0, for an error."
  composite: lu_solvers.lu_factor
  exports: [linalg]
  samples: *tall

- name: lu(Tensor A, bool pivot=True, bool get_infos=False) -> object
  doc: The older form of `linalg.lu_factor_ex`.
  composite: >-
    linalg_lu_factor_ex(A, pivot=pivot) if get_infos else linalg_lu_factor_ex(A, pivot=pivot)[:2]
  samples: *tall

- name: _lu(Tensor self, bool pivot) -> (Tensor LU, Tensor pivots, Tensor info)
  primitive: lapack_lu
  allocate: lu_solvers.new_factors(self)
  kernel: lu_solvers.factor
  self: lu_solvers.factor_backward(grad, LU, pivots)
  batch: leading
  dtypes: [float, complex]
  node: LinalgLuFactorExBackward0
  samples: {calls: ["x(2, 2, 3), True", "x(4, 3), True", "regular(3), False", "x(0, 2), True"]}

- name: lu_unpack(Tensor LU_data, Tensor LU_pivots, bool unpack_data=True, bool unpack_pivots=True) -> (Tensor P, Tensor L, Tensor U)
  doc: The results of `linalg.lu` from those of `linalg.lu_factor`.
  composite: lu_solvers.unpack
  exports: [function]
  samples: {calls: ["x(3, 4), pivots(3)"]}

- name: _row_order(Tensor pivots, int rows, bool inverse) -> Tensor
  primitive: row_order
  allocate: lu_solvers.new_order(pivots, rows)
  raises: true
  kernel: lu_solvers.row_order
  differentiable: false
  batch: leading
  dtypes: [int]
  samples: {calls: ["pivots(3), 4, True"]}

- name: linalg_lu_solve(Tensor LU, Tensor pivots, Tensor B, *, bool left=True, bool adjoint=False) -> Tensor
  doc: "`solve` for a matrix, or its adjoint, given the results of `lu_factor`."
  composite: lu_solvers.lu_solve
  dtypes: [float, complex]
  exports: [linalg]
  samples:
    calls: ["regular(3), pivots(3), x(2, 3, 1)", "regular(3), pivots(3), x(2, 3), left=False"]

- name: lu_solve(Tensor self, Tensor LU_data, Tensor LU_pivots) -> Tensor
  doc: The older form of `linalg.lu_solve`, which takes the right-hand side first.
  composite: linalg_lu_solve(LU_data, LU_pivots, self)
  samples: {calls: ["x(2, 1), regular(2), pivots(2)"]}

- name: linalg_solve(Tensor A, Tensor B, *, bool left=True) -> Tensor
  doc: Solves `A @ X = B`, or without `left` `X @ A = B`. `B` holds vectors if it is 1-D or of the
    shape `A.shape[:-1]`.
  composite: lu_solvers.solve(A, B, left, True)[0]
  dtypes: [float, complex]
  exports: [linalg]
  samples:
    calls:
      - regular(3), x(3, 2)
      - regular(2, 2), x(2)
      - regular(2), x(2, 1, 2), left=False
      - regular(0), x(0, 2)

- name: linalg_solve_ex(Tensor A, Tensor B, *, bool left=True, bool check_errors=False) -> (Tensor result, Tensor info)
  doc: "`solve`, with the position of the first zero pivot, or 0, for an error."
  composite: lu_solvers.solve
  exports: [linalg]
  samples: {calls: ["regular(2), x(2)"]}

# The factors are those of A, which is given only to receive the gradient.
- name: _solve(Tensor B, Tensor A, Tensor LU, Tensor pivots, bool adjoint=False) -> Tensor
  primitive: lapack_lu_solve
  allocate: B.new_empty(B.shape)
  raises: true
  kernel: lu_solvers.solve_factored(B, LU, pivots, adjoint)
  B, A: lu_solvers.solve_backward(grad, A, LU, pivots, result, adjoint, wanted[1])
  LU: non_differentiable
  pivots: non_differentiable
  batch: leading
  dtypes: [float, complex]
  node: LinalgSolveExBackward0
  samples: {calls: []}

- name: linalg_inv(Tensor A) -> Tensor
  doc: The inverse of a square matrix.
  composite: lu_solvers.inv(A, True)[0]
  exports: [linalg]
  samples: &one_regular {calls: ["regular(2)"]}

- name: linalg_inv_ex(Tensor A, *, bool check_errors=False) -> (Tensor inverse, Tensor info)
  doc: "`inv`, with the position of the first zero pivot, or 0, for an error."
  composite: lu_solvers.inv
  exports: [linalg]
  samples: *one_regular

- name: inverse(Tensor self) -> Tensor
  doc: Another name for `linalg.inv`.
  composite: linalg_inv(self)
  samples: *one_regular

- name: _inverse(Tensor self) -> (Tensor inverse, Tensor info)
  kernel: lu_solvers.invert
  self: -inverse.mH @ grad @ inverse.mH
  batch: leading
  dtypes: [float, complex]
  node: LinalgInvExBackward0
  samples: &regular {calls: ["regular(3)", "regular(2, 2)", "regular(0)"]}

- name: linalg_tensorinv(Tensor self, int ind=2) -> Tensor
  doc: The inverse of a tensor whose first `ind` dims count as rows, and the others as columns.
  composite: lu_solvers.tensorinv
  exports: [linalg]
  samples: {calls: ["regular(4).reshape(2, 2, 4)"]}

- name: linalg_tensorsolve(Tensor self, Tensor other, int[]? dims=None) -> Tensor
  doc: Solves `tensordot(self, X, X.ndim) = other`, once `dims` of `self` are moved to the end.
  composite: lu_solvers.tensorsolve
  exports: [linalg]
  samples: {calls: ["regular(4).reshape(4, 2, 2), x(2, 2), (0,)"]}

- name: linalg_ldl_factor(Tensor self, *, bool hermitian=False) -> (Tensor LD, Tensor pivots)
  doc: LAPACK's packed `L @ D @ L.mT` of a symmetric or Hermitian matrix, from its lower triangle.
    It is computed on the host, and has no derivative.
  composite: ldl.ldl_factor(self, hermitian, True)[:2]
  exports: [linalg]
  samples: {calls: []}

- name: linalg_ldl_factor_ex(Tensor self, *, bool hermitian=False, bool check_errors=False) -> (Tensor LD, Tensor pivots, Tensor info)
  doc: "`ldl_factor`, with the position of the first zero pivot, or 0, for an error."
  composite: ldl.ldl_factor
  exports: [linalg]
  samples: {calls: []}

- name: _ldl(Tensor self, bool hermitian) -> (Tensor LD, Tensor pivots, Tensor info)
  kernel: ldl.factor
  self: matrices.no_derivative(grad, "linalg.ldl_factor")
  batch: leading
  dtypes: [float, complex]
  samples: {calls: []}

- name: linalg_ldl_solve(Tensor LD, Tensor pivots, Tensor B, *, bool hermitian=False) -> Tensor
  doc: "`solve`, given the results of `ldl_factor`. It is computed on the host, and has no derivative."
  composite: ldl.ldl_solve
  exports: [linalg]
  samples: {calls: []}

- name: _ldl_solve(Tensor B, Tensor LD, Tensor pivots, bool hermitian) -> Tensor
  kernel: ldl.substitute
  B: matrices.no_derivative(grad, "linalg.ldl_solve")
  LD: matrices.no_derivative(grad, "linalg.ldl_solve")
  pivots: non_differentiable
  batch: leading
  dtypes: [float, complex]
  samples: {calls: []}

- name: linalg_qr(Tensor A, str mode="reduced") -> (Tensor Q, Tensor R)
  doc: "`A = Q @ R`, with orthonormal columns in `Q` and an upper triangle `R`. The mode `complete`
    makes `Q` square, and `r` leaves it empty. From the first dependent column on, the columns of
    `Q` and the rows of `R` have no derivative."
  composite: qr_householder.qr
  exports: [linalg]
  samples: {calls: ["x(3, 2)", "x(2, 2), 'r'"]}

- name: qr(Tensor self, bool some=True) -> (Tensor Q, Tensor R)
  doc: The older form of `linalg.qr`.
  composite: linalg_qr(self, "reduced" if some else "complete")
  samples: *tall

- name: _qr(Tensor self, bool complete) -> (Tensor Q, Tensor R)
  primitive: lapack_qr
  allocate: qr_householder.new_factors
  kernel: qr_householder.factor
  self: qr_householder.factor_backward(grads, Q, R)
  batch: leading
  dtypes: [float, complex]
  node: LinalgQrBackward0
  samples: {calls: ["x(2, 3, 2), False", "x(2, 3), True", "x(2, 0), False"]}

- name: _blown_up(Tensor self, Mask mask, Scalar huge) -> Tensor
  pointwise: where(mask, self * huge * huge * huge, self)
  self: where(mask, grad * huge * huge * huge, grad)
  dtypes: [float, complex]
  inplace: false
  samples: {calls: ["x(2, 3), mask(3), 1.5"]}

- name: geqrf(Tensor self) -> (Tensor a, Tensor tau)
  doc: The `R` of `linalg.qr` above the vectors of the reflections that make `Q`, and their scales.
    It is computed on the host, and has no derivative.
  primitive: lapack_reflectors
  allocate: qr_householder.new_reflectors
  kernel: qr_householder.reflectors
  self: matrices.no_derivative(grads, "geqrf")
  batch: leading
  dtypes: [float, complex]
  samples: {calls: []}

- name: linalg_householder_product(Tensor self, Tensor tau) -> Tensor
  doc: The leading columns of the product of the reflections that `geqrf` gives.
  composite: qr_householder.householder_product
  exports: [linalg]
  samples: &reflections {calls: ["x(3, 2), x(2)"]}

- name: orgqr(Tensor self, Tensor input2) -> Tensor
  doc: Another name for `linalg.householder_product`.
  composite: qr_householder.householder_product
  samples: *reflections

- name: ormqr(Tensor self, Tensor input2, Tensor input3, bool left=True, bool transpose=False) -> Tensor
  doc: Multiplies `input3` by the product of the reflections that `geqrf` gives, or by its adjoint.
  composite: qr_householder.ormqr
  dtypes: [float, complex]
  samples: {calls: ["x(3, 2), x(2), x(1, 3), False"]}

- name: linalg_eigh(Tensor self, str UPLO="L") -> (Tensor eigenvalues, Tensor eigenvectors)
  doc: Rising eigenvalues and orthonormal eigenvectors of a Hermitian matrix, from one triangle. The
    gradient is Hermitian. That of the vectors needs a loss that is the same for every valid choice
    of them.
  composite: eig_svd.eigh
  exports: [linalg]
  samples: {calls: ["up_to_phase(definite(2)), 'U'"]}

- name: linalg_eigvalsh(Tensor self, str UPLO="L") -> Tensor
  doc: The eigenvalues of `eigh`. Their gradient is finite where they repeat.
  composite: eig_svd.eigvalsh
  exports: [linalg]
  samples: *one_definite

- name: _eigh(Tensor self) -> (Tensor eigenvalues, Tensor eigenvectors)
  kernel: eig_svd.hermitian(self, True)
  self: eig_svd.hermitian_backward(given, eigenvalues, eigenvectors)
  batch: leading
  dtypes: [float, complex]
  node: LinalgEighBackward0
  samples: {calls: ["up_to_phase(definite(3))", "up_to_phase(definite(2, 2))", "definite(0)"]}

# These two leave their failures in `info`, and vectors that are not wanted are empty.
- name: _eigh_ex(Tensor self, bool vectors) -> (Tensor eigenvalues, Tensor eigenvectors, Tensor info)
  primitive: lapack_eigh
  allocate: eig_svd.new_eigh
  kernel: eig_svd.eigh_of_arrays
  differentiable: false
  batch: leading
  dtypes: [float, complex]
  samples: {calls: ["up_to_phase(definite(2, 3)), True", "definite(3), False"]}

- name: _svd_ex(Tensor self, bool vectors, bool full) -> (Tensor U, Tensor S, Tensor Vh, Tensor info)
  primitive: lapack_svd
  allocate: eig_svd.new_svd
  kernel: eig_svd.svd_of_arrays
  differentiable: false
  batch: leading
  dtypes: [float, complex]
  samples:
    calls:
      - up_to_phase(x(2, 2, 3)), True, False
      - up_to_phase(x(3, 2)), True, True
      - x(3, 2), False, False

# Values alone are cheaper, so these serve when no gradient is expected.
- name: _eigvalsh(Tensor self) -> Tensor
  kernel: eig_svd.hermitian(self, False)
  self: eig_svd.hermitian_backward((grad, None), *_eigh(self))
  batch: leading
  dtypes: [float, complex]
  samples: *one_definite

- name: _eigvals(Tensor self) -> Tensor
  kernel: eig_svd.general(self, False)
  self: eig_svd.general_backward((grad, None), *_eig(self))
  batch: leading
  dtypes: [float, complex]
  samples: &one_square {calls: ["x(2, 2)"]}

- name: _svdvals(Tensor self) -> Tensor
  kernel: eig_svd.singular(self, False, False)
  self: eig_svd.singular_backward((None, grad, None), *_svd(self, False))
  batch: leading
  dtypes: [float, complex]
  samples: *tall

# The quotients in the gradients of the vectors. `first` and `second` are the vectors' gradients.
- name: _over_gaps(Tensor inner, Tensor values, Tensor? slopes, Tensor first, Tensor? second=None) -> Tensor
  primitive: over_gaps
  allocate: inner.new_empty(inner.shape)
  composite: ties.over_gaps
  samples: {calls: ["x(2, 3, 3), x(2, 3), None, x(2, 4, 3)"]}

- name: _over_sums(Tensor apart, Tensor together, Tensor values, Tensor? slopes, Tensor first, Tensor? second=None) -> Tensor
  primitive: over_sums
  allocate: apart.new_empty(apart.shape)
  composite: ties.over_sums
  samples: {calls: ["x(3, 3), x(3, 3), x(3, domain='positive'), x(3), x(4, 3), x(3, 3)"]}

- name: _over_values(Tensor outside, Tensor values, Tensor? slopes, Tensor vectors, Tensor first) -> Tensor
  primitive: over_values
  allocate: outside.new_empty(outside.shape)
  composite: ties.over_values
  samples: {calls: ["x(3, 2), x(2, domain='positive'), None, x(3, 3), x(3, 3)"]}

- name: linalg_eig(Tensor self) -> (Tensor eigenvalues, Tensor eigenvectors)
  doc: Complex eigenvalues, and eigenvectors of length 1, computed on the host. The gradient of the
    vectors needs a loss that reads none of a repeated value, and that their phases do not change.
  composite: _eig(matrices.checked("linalg.eig", self, True))
  exports: [linalg]
  samples: {calls: ["up_to_phase(x(2, 2))"]}

- name: linalg_eigvals(Tensor self) -> Tensor
  doc: The eigenvalues of `eig`.
  composite: eig_svd.eigvals
  exports: [linalg]
  samples: *one_square

- name: _eig(Tensor self) -> (Tensor eigenvalues, Tensor eigenvectors)
  kernel: eig_svd.general(self, True)
  self: eig_svd.general_backward(given, eigenvalues, eigenvectors)
  batch: leading
  dtypes: [float, complex]
  node: LinalgEigBackward0
  samples: {calls: ["up_to_phase(x(3, 3))", "up_to_phase(x(2, 2, 2))", "x(0, 0)"]}

- name: linalg_svd(Tensor A, bool full_matrices=True, *, str? driver=None) -> (Tensor U, Tensor S, Tensor Vh)
  doc: "`A = U @ diag(S) @ Vh`, with falling `S`. The gradient of the vectors needs a loss that is
    the same for every valid choice of them."
  composite: eig_svd.svd
  exports: [linalg]
  samples: {calls: ["up_to_phase(x(2, 2))"]}

- name: linalg_svdvals(Tensor A, *, str? driver=None) -> Tensor
  doc: The singular values, falling. Their gradient is finite where they repeat.
  composite: eig_svd.svdvals
  exports: [linalg]
  samples: *tall

- name: svd(Tensor self, bool some=True, bool compute_uv=True) -> (Tensor U, Tensor S, Tensor V)
  doc: The older form of `linalg.svd`, which gives `V`, and is reduced by default.
  composite: eig_svd.svd_with_v
  samples: {calls: ["up_to_phase(x(3, 2))"]}

- name: _svd(Tensor self, bool full) -> (Tensor U, Tensor S, Tensor Vh)
  kernel: eig_svd.singular(self, True, full)
  self: eig_svd.singular_backward(given, U, S, Vh)
  batch: leading
  dtypes: [float, complex]
  node: LinalgSvdBackward0
  samples:
    calls:
      - up_to_phase(x(4, 2)), False
      - up_to_phase(x(2, 2, 3)), False
      - up_to_phase(x(3, 2)), True
      - x(0, 2), False

# == matrix functions ==

- name: linalg_det(Tensor A) -> Tensor
  doc: The determinant. Its derivatives hold at singular matrices too.
  composite: _det(matrices.checked("linalg.det", A, True))
  exports: [linalg]
  samples: *one_square

- name: det(Tensor self) -> Tensor
  doc: Another name for `linalg.det`.
  composite: linalg_det(self)
  samples: *one_square

- name: _det(Tensor self) -> Tensor
  kernel: determinants.det_factored(*_lu(self, True)[:2])
  self: matrices.as_matrix(grad) * _adjugate(self).mH
  batch: leading
  dtypes: [float, complex]
  node: LinalgDetBackward0
  samples: &maybe_singular {calls: ["x(2, 2, 2)", "x(3, 1) * x(3)", "x(1, 1) * 0", "x(0, 0)"]}

- name: _adjugate(Tensor self) -> Tensor
  kernel: adjugates.adjugate
  self: _adjugate_derivative(self, unsqueeze(grad.mH, -3)).mH
  batch: leading
  dtypes: [float, complex]
  samples: *maybe_singular

- name: _adjugate_derivative(Tensor self, Tensor directions) -> Tensor
  kernel: adjugates.derivative
  self, directions: adjugates.derivative_backward(grad, self, directions, *wanted)
  batch: leading
  dtypes: [float, complex]
  samples: {calls: ["regular(2, 3), x(2, 1, 3, 3)", "x(3, 1) * x(3), x(2, 3, 3)"]}

- name: linalg_slogdet(Tensor A) -> (Tensor sign, Tensor logabsdet)
  doc: The determinant's sign and the logarithm of its magnitude, which does not overflow.
  composite: determinants.slogdet(A, "linalg.slogdet")
  exports: [linalg]
  dtypes: [float, complex]
  samples: *regular

- name: slogdet(Tensor self) -> (Tensor sign, Tensor logabsdet)
  doc: Another name for `linalg.slogdet`.
  composite: linalg_slogdet(self)
  samples: *one_regular

# As in `_solve`, the matrix is given only to receive the gradient.
- name: _slogdet(Tensor self, Tensor LU, Tensor pivots) -> (Tensor sign, Tensor logabsdet)
  kernel: determinants.slogdet_factored(LU, pivots)
  self: determinants.slogdet_backward(given, self, LU, pivots, sign)
  LU: non_differentiable
  pivots: non_differentiable
  batch: leading
  dtypes: [float, complex]
  node: LinalgSlogdetBackward0
  samples: {calls: []}

- name: logdet(Tensor self) -> Tensor
  doc: The logarithm of the determinant, which is NaN if that is negative.
  composite: determinants.logdet
  samples: *one_regular

- name: linalg_pinv(Tensor self, *, Operand? atol=None, Operand? rtol=None, bool hermitian=False) -> Tensor
  doc: The pseudo-inverse. Singular values up to `atol`, or `rtol` times the largest, count as zero.
    The derivative is that at constant rank.
  composite: least_squares.pinv
  dtypes: [float, complex]
  exports: [linalg]
  samples: {calls: ["x(3, 2)", "x(2, 2, 3)", "x(0, 2)"]}

- name: linalg_pinv.rcond(Tensor self, Operand rcond, bool hermitian=False) -> Tensor
  composite: least_squares.pinv(self, None, rcond, hermitian)
  exports: [linalg]
  samples: {calls: ["definite(2), 1e-6, True"]}

- name: pinverse(Tensor self, float rcond=1e-15) -> Tensor
  doc: The older form of `linalg.pinv`.
  composite: least_squares.pinv(self, None, rcond, False)
  samples: *tall

# Here and in `_least_squares` too, the matrix is given beside its factors to receive the gradient.
- name: _pinv(Tensor self, Tensor U, Tensor S, Tensor Vh, Mask kept) -> Tensor
  kernel: least_squares.pseudo_inverse((U, S, Vh, kept))
  self: least_squares.pseudo_inverse_backward(grad, self, (U, S, Vh, kept))
  U: non_differentiable
  S: non_differentiable
  Vh: non_differentiable
  batch: composed
  dtypes: [float, complex]
  node: LinalgPinvBackward0
  samples: {calls: []}

- name: linalg_matrix_rank(Tensor self, *, Operand? atol=None, Operand? rtol=None, bool hermitian=False) -> Tensor
  doc: The number of singular values that `pinv` would keep.
  composite: least_squares.matrix_rank
  exports: [linalg]
  samples: *tall

- name: linalg_matrix_rank.tol(Tensor self, Operand tol, bool hermitian=False) -> Tensor
  composite: least_squares.matrix_rank(self, tol, 0.0, hermitian)
  exports: [linalg]
  samples: {calls: ["x(3, 2), 0.001"]}

- name: linalg_lstsq(Tensor self, Tensor b, float? rcond=None, *, str? driver=None) -> (Tensor solution, Tensor residuals, Tensor rank, Tensor singular_values)
  doc: The shortest `X` that brings `self @ X` closest to `b`. The driver `gels`, the default on a
    GPU, uses QR and needs full rank. `gelsy`, `gelsd` and `gelss` use the SVD, and the first of them
    leaves the residuals and singular values empty.
  composite: least_squares.lstsq
  dtypes: [float, complex]
  exports: [linalg]
  samples:
    calls:
      - x(3, 2), x(3), driver='gelsy'
      - x(2, 2, 3), x(2, 2, 1), driver='gelsy'
      - x(3, 2), x(3, 2), driver='gels'
      - x(2, 3), x(2), driver='gels'

- name: _least_squares(Tensor self, Tensor b, Tensor U, Tensor S, Tensor Vh, Mask kept) -> Tensor
  kernel: least_squares.by_svd(b, (U, S, Vh, kept))
  self, b: least_squares.by_svd_backward(grad, self, b, (U, S, Vh, kept), *wanted)
  U: non_differentiable
  S: non_differentiable
  Vh: non_differentiable
  batch: composed
  dtypes: [float, complex]
  node: LinalgLstsqBackward0
  samples: {calls: []}

- name: matrix_exp(Tensor self) -> Tensor
  doc: The exponential of a square matrix.
  composite: matrix_functions.matrix_exp
  exports: [function, method, linalg]
  samples: *one_square

- name: _matrix_exp(Tensor self) -> Tensor
  kernel: matrix_functions.exponential
  self: matrix_functions.exponential_backward(grad, self)
  batch: leading
  dtypes: [float, complex]
  node: LinalgMatrixExpBackward0
  samples: {calls: ["x(2, 2, 2)", "x(1, 1)", "x(0, 0)"]}

- name: _square_repeatedly(Tensor self, Tensor counts) -> Tensor
  primitive: square_repeatedly
  allocate: self.new_empty(self.shape)
  kernel: matrix_functions.square_repeatedly
  differentiable: false
  batch: leading
  dtypes: [float, complex]
  samples: {calls: ["x(3, 2, 2), index(3, 3)"]}

- name: matrix_power(Tensor self, int n) -> Tensor
  doc: A square matrix to a whole power, which may be negative.
  composite: matrix_functions.matrix_power
  widens: true
  exports: [function, method, linalg]
  samples: {calls: ["x(2, 2), 5", "regular(2, 2), -2", "x(2, 2), 0"]}

- name: linalg_multi_dot(TensorList tensors) -> Tensor
  doc: The product of a chain of matrices, in the cheapest order. Its ends may be vectors.
  composite: matrix_functions.multi_dot
  widens: true
  exports: [linalg]
  samples: {calls: ["[x(2), x(2, 3), x(3, 1), x(1, 2)]"]}

- name: linalg_vander(Tensor x, *, int? N=None) -> Tensor
  doc: The powers 0 to `N - 1` of each value, in a new last dim.
  composite: matrix_functions.vander
  exports: [linalg]
  samples: {calls: ["x(3)", "x(2, 2), N=4"]}

- name: linalg_vecdot(Tensor x, Tensor y, *, int dim=-1) -> Tensor
  doc: The sum of `conj(x) * y` along `dim`.
  composite: matrix_functions.vecdot
  dtypes: [float, complex]
  exports: [linalg]
  samples: {calls: ["x(2, 3), x(3)"]}

- name: linalg_cross(Tensor self, Tensor other, *, int dim=-1) -> Tensor
  doc: "`cross`, by default along the last dim."
  composite: cross(self, other, dim)
  exports: [linalg]
  samples: {calls: ["x(3, 3), x(1, 3)"]}

- name: vander(Tensor x, int? N=None, bool increasing=False) -> Tensor
  doc: "`linalg.vander` of a vector, by default with falling powers."
  composite: matrix_functions.vander_of_vector
  exports: [function]
  samples: {calls: ["x(3)", "x(2), 1, True"]}

- name: linalg_diagonal(Tensor A, *, int offset=0, int dim1=-2, int dim2=-1) -> Tensor
  doc: "`diagonal`, by default of the last two dims."
  composite: diagonal(A, offset, dim1, dim2)
  exports: [linalg]
  samples: {calls: ["x(2, 2, 3), offset=1"]}

- name: linalg_vector_norm(Tensor self, float ord=2, int[]? dim=None, bool keepdim=False, *, dtype? dtype=None) -> Tensor
  doc: The norm of order `ord` of all elements, or along dims. Its gradient at zero is zero.
  composite: norms.checked_norm
  exports: [linalg]
  samples: {calls: ["x(2, 3)", "x(2, 3), 3, 0, True"]}

- name: linalg_matrix_norm(Tensor self, object ord="fro", int[] dim=[-2, -1], bool keepdim=False, *, dtype? dtype=None) -> Tensor
  doc: The norm of matrices. `fro` is that of the elements, and `nuc` the sum of the singular values.
    1, 2 and `inf` give the largest column sum, singular value and row sum, and their negatives the
    smallest.
  composite: matrix_norms.matrix_norm
  exports: [linalg]
  samples: {calls: ["x(2, 3), 'nuc'", "x(2, 2, 2), -1, (2, 0), True", "x(2, 3), 2"]}

- name: linalg_norm(Tensor self, object ord=None, int[]? dim=None, bool keepdim=False, *, dtype? dtype=None) -> Tensor
  doc: "`vector_norm` along one dim, and `matrix_norm` along two. Without `ord`, the length of the
    elements."
  composite: matrix_norms.norm
  exports: [linalg]
  samples: {calls: ["x(2, 2, 2)", "x(2, 3), inf", "x(2, 3), 3, 1"]}

- name: linalg_cond(Tensor self, object p=None) -> Tensor
  doc: The norm of a matrix times that of its inverse, for an order of `matrix_norm`, by default 2.
  composite: matrix_norms.cond
  exports: [linalg]
  samples: {calls: ["x(3, 2)", "regular(2), 'fro'"]}

