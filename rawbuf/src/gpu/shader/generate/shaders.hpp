
#include <array>
#include <initializer_list>

#ifndef RAWBUF_HAS_TEMPLATES
#define RAWBUF_HAS_TEMPLATES
namespace rawbuf {

template <class T, size_t Padding> struct Slot { T value{}; unsigned char padding[Padding]{}; };
template <class T> struct Slot<T, 0> { T value{}; };

/** N values that lie Stride bytes apart. An index, or a list, counts values. */
template <class T, size_t N, size_t Stride> class Padded {
    Slot<T, Stride - sizeof(T)> slots[N]{};

public:
    Padded() = default;
    constexpr Padded(std::initializer_list<T> values) {
        for (size_t index = 0; index < N && index < values.size(); index++) slots[index].value = values.begin()[index];
    }
    constexpr T &operator[](size_t index) { return slots[index].value; }
    constexpr const T &operator[](size_t index) const { return slots[index].value; }
    static constexpr size_t size() { return N; }
};

/** A matrix whose index gives a column. It converts from glm's. */
template <class Column, size_t N, size_t Stride> struct ColumnMajor : Padded<Column, N, Stride> {
    using Padded<Column, N, Stride>::Padded;
    ColumnMajor() = default;
    template <class Matrix, class = typename Matrix::col_type> ColumnMajor(const Matrix &matrix) {
        static_assert(Matrix::length() == N, "the matrix has another number of columns");
        for (int column = 0; column < int(N); column++) (*this)[size_t(column)] = matrix[column];
    }
};

/** A matrix whose index gives a row. It converts from glm's, which is column-major. */
template <class Row, size_t N, size_t Stride> struct RowMajor : Padded<Row, N, Stride> {
    using Padded<Row, N, Stride>::Padded;
    RowMajor() = default;
    template <class Matrix, class Column = typename Matrix::col_type> RowMajor(const Matrix &matrix) {
        static_assert(Column::length() == N && Matrix::length() == Row::length(), "the matrix has another size");
        for (int row = 0; row < int(N); row++)
            for (int column = 0; column < Matrix::length(); column++) (*this)[size_t(row)][column] = matrix[column][row];
    }
};

}
#endif
